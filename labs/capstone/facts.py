"""Every measured number in the capstone's prose, from the book's record."""

from labs.capstone import LAB
from labs.capstone.questions import PARAMETERS
from labs.kit.measure.records import shipped
from labs.kit.quantities import TIME, show
from labs.roofline.chips import DATASHEETS

LAUNCH_SECONDS = 5e-6  # as the prose supposes


def facts() -> dict[str, str]:
    record = shipped(LAB.folder, "token")
    read, token = (record.one("token", name=name).median for name in ("one read", "whole model"))
    launching = record.extras["kernels"] * LAUNCH_SECONDS
    floor = 2 * PARAMETERS / DATASHEETS["H100"].bandwidth
    return {
        "read": show(read, TIME),
        "token": show(token, TIME),
        "over_the_floor": f"{token / read:.1f}",
        "one_matmul": show(record.one("token", name="one large matmul").median, TIME),
        "matmuls": str(record.extras["matmuls"]),
        "kernels": f"{record.extras['kernels']:,}",
        "launching": f"{1000 * launching:.0f} ms",
        "launching_over_floor": f"{launching / floor:.0f}",
    }
