"""An evaluation as one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sentibank.evaluation.metrics import TOP_K
from sentibank.lake.lake import Lake
from sentibank.report.photos import data_url, thumbnails

_NOUNS = 8
_THUMBNAIL = 240


def render(lake: Lake, evaluation: dict[str, Any]) -> str:
    models = evaluation["models"]
    pictures = thumbnails(lake, ids := [example["image_id"] for example in models[0]["examples"]], _THUMBNAIL)
    template = jinja2.Template(Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True)
    return template.render(
        **evaluation,
        top_k=TOP_K,
        curve=_ranked_curve(models),
        bars=_retrieval_bars(models) if models[0]["retrieval"]["mean_ap"] else None,
        thumbnails=[data_url(pictures[image_id]) for image_id in ids],
    )


def _ranked_curve(models: Sequence[dict[str, Any]]) -> str:
    figure = Figure((8, 3.4), layout="constrained")
    axes = figure.subplots()
    for model in models:
        axes.plot(np.arange(len(model["ranked_top_10"])) + 1, model["ranked_top_10"], label=model["name"])
    axes.set(xlabel="ANPs, each model's most detectable first", ylabel="Top-10 accuracy", ylim=(0, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _finished(figure)


def _retrieval_bars(models: Sequence[dict[str, Any]]) -> str:
    figure = Figure((8, 3.4), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(models)
    nouns = list(models[0]["retrieval"]["by_noun"])[:_NOUNS]
    for number, model in enumerate(models):
        found = [*(model["retrieval"]["by_noun"][noun]["mean_ap"] for noun in nouns), model["retrieval"]["mean_ap"]]
        value, low, high = (np.array([one[part] for one in found]) for part in ("value", "low", "high"))
        places = np.arange(len(found)) + (number + 0.5) * width - 0.4
        errors = np.abs([value - low, high - value]) * (high - low < 1)  # One ANP's interval says nothing.
        axes.bar(places, value, width, yerr=errors, ecolor="#555", label=model["name"])
    axes.set_xticks(range(len(nouns) + 1), [*nouns, "all"], parse_math=False)
    axes.set(ylabel="Mean AP at 20", ylim=(0, 1.03))
    return _finished(figure)


def _finished(figure: Figure) -> str:
    figure.axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.axes[0].spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=150)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
