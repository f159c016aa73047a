// Filters, sorts and pages the cards that are already in the page. Without it, they are all shown.
const PAGE_SIZE = 24;
const plain = (text) => text.toLowerCase().replaceAll("_", " ");

for (const gallery of document.querySelectorAll("[data-gallery]")) {
  const form = gallery.querySelector("form");
  const list = gallery.querySelector(".cards");
  const pager = gallery.querySelector(".pager");
  const [previous, next] = pager.querySelectorAll("button");
  const cards = [...list.children];
  let page = 0;

  function show() {
    const { words = "", order = 0, ...choices } = form ? Object.fromEntries(new FormData(form)) : {};
    const terms = plain(words).split(/\s+/);
    const found = cards.filter(
      (card) =>
        Object.entries(choices).every(([name, value]) => !value || card.dataset[name].split(" ").includes(value)) &&
        terms.every((term) => plain(card.querySelector("figcaption").textContent).includes(term)),
    );
    if (Number(order)) found.sort((a, b) => order * (a.dataset.sentiment - b.dataset.sentiment));
    const start = page * PAGE_SIZE;
    const shown = found.slice(start, start + PAGE_SIZE);
    list.replaceChildren(...shown);
    pager.querySelector("output").value = found.length
      ? `${start + 1} to ${start + shown.length} of ${found.length}`
      : "No image matches";
    previous.disabled = page === 0;
    next.disabled = start + PAGE_SIZE >= found.length;
  }

  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      page += Number(button.dataset.step);
      show();
      if (button.disabled) (button === next ? previous : next).focus({ preventScroll: true });
      gallery.scrollIntoView();
    });
  }
  if (form) {
    form.hidden = false;
    form.addEventListener("submit", (event) => event.preventDefault());
    form.addEventListener("input", () => {
      page = 0;
      show();
    });
  }
  pager.hidden = false;
  show();
}
