import subprocess
import sys

import pytest

from sentibank.saliency.spec import DETECTOR_ID, SPEC, DetectorSpec


@pytest.mark.parametrize(
    "change", [{"cut": 0.5}, {"preprocess_version": 0}, {"model": SPEC.model.model_copy(update={"revision": "0"})}]
)
def test_the_id_changes_with_whatever_moves_boxes(change):
    assert DetectorSpec(**change).id != DETECTOR_ID


def test_another_process_finds_the_same_id_without_loading_torch():
    code = "import sys; from sentibank.saliency.spec import DETECTOR_ID; print(DETECTOR_ID, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [DETECTOR_ID, "False"]
