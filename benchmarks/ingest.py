"""Ingest over loopback beside img2dataset: python -m benchmarks.ingest [--latency 0.1] [--memory]"""

import argparse
import asyncio
import multiprocessing
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
import pyarrow.dataset as ds
from aiohttp import web

from benchmarks import corpus
from benchmarks.measure import PEERS, SENTIBANK, Cost, compare, measure, scratch
from sentibank.lake.lake import Lake


def _serve(listener: socket.socket, kind: str, latency: float) -> None:
    async def reply(request: web.Request) -> web.Response:
        await asyncio.sleep(latency)
        return web.Response(body=corpus.image(kind, int(request.match_info["number"])), content_type="image/jpeg")

    application = web.Application()
    application.router.add_get("/{number}.jpg", reply)
    web.run_app(application, sock=listener, print=None, access_log=None, backlog=4096)


@contextmanager
def serving(kind: str = "flickr", latency: float = 0) -> Iterator[str]:
    """A server in a process of its own, whose CPU time counts for no contender."""
    corpus.image(kind, 0)
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        server = multiprocessing.get_context("fork").Process(target=_serve, args=(listener, kind, latency), daemon=True)
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.kill()


def url_list(folder: Path, url: str, count: int) -> Path:
    (path := folder / "list.csv").write_text("url\n" + "".join(f"{url}/{number}.jpg\n" for number in range(count)))
    return path


def ours(url: str, count: int) -> Cost:
    with scratch() as folder:
        cost = measure(
            [*SENTIBANK, "ingest", url_list(folder, url, count), "--lake", folder / "lake", "--allow-private-hosts"]
        )
        assert Lake(folder / "lake").count("images") >= 0.8 * count
        return cost


def img2dataset(url: str, options: list[str], count: int) -> Cost:
    """A process per core and 64 threads each, writing Parquet with SHA-256, as its README advises."""
    with scratch() as folder:
        command = [PEERS / "img2dataset" / "bin" / "img2dataset", url_list(folder, url, count), "--input_format=csv"]
        command += [f"--output_folder={folder}/out", "--output_format=parquet"]
        command += [f"--number_sample_per_shard={min(1000, count // 8)}"]  # A process works on one shard at a time.
        cost = measure([*command, f"--processes_count={psutil.cpu_count()}", "--thread_count=64", *options])
        written = ds.dataset(list(map(str, folder.glob("out/*.parquet"))))
        assert written.count_rows(filter=ds.field("status") == "success") >= 0.8 * count
        return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=30_000)
    parser.add_argument("--kind", choices=corpus.KINDS, default="flickr")
    parser.add_argument("--latency", type=float, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory", action="store_true", help="peak memory on 20,000 and 200,000 small images")
    given = parser.parse_args()
    with serving("small" if given.memory else given.kind, given.latency) as url:
        if given.memory:
            for count in (20_000, 200_000):
                print(f"{count:,} small images: {ours(url, count)}", flush=True)
            return
        contenders = {
            "sentibank ingest": partial(ours, url),
            "img2dataset, resizing to 256": partial(img2dataset, url, ["--image_size=256"]),
            "img2dataset, checked originals": partial(img2dataset, url, ["--resize_mode=no", "--skip_reencode=True"]),
        }
        compare(contenders, min(200, given.images // 10), given.images, given.repeats)


if __name__ == "__main__":
    main()
