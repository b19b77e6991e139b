"""Every measured number in the pipeline chapter's prose, from the book's record."""

from labs.kit.measure.records import shipped
from labs.kit.quantities import TIME, show
from labs.pipeline import LAB, schedules
from labs.pipeline.figures.charts import measured_and_simulated
from labs.pipeline.simulation import idle_share, total_time


def facts() -> dict[str, str]:
    record = shipped(LAB.folder, "ranks")
    cuts = {each.settings["microbatches"]: each for each in record.select("microbatches")}
    best = min(cuts, key=lambda count: cuts[count].median)
    pairs = {name: measured_and_simulated(record, name) for name in schedules.TITLES}
    late = [total_time(real) / total_time(ideal) - 1 for real, ideal in pairs.values()]
    return {
        "whole_time": show(cuts[1].median, TIME),
        "whole_work": show(cuts[1].settings["busy"], TIME),
        "best_count": str(best),
        "best_time": show(cuts[best].median, TIME),
        "finest_time": show(cuts[128].median, TIME),
        "finest_cost": f"{cuts[128].settings['busy'] / cuts[1].settings['busy']:.0f}",
        "least_late": f"{min(late):.0%}",
        "most_late": f"{max(late):.0%}",
        "idle_1f1b": f"{idle_share(pairs['1f1b'][0]):.0%}",
        "idle_zero_bubble": f"{idle_share(pairs['zero-bubble'][0]):.0%}",
    }
