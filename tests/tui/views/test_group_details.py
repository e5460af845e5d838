from grpotop.analysis.comparison.contests import compare
from grpotop.tui.views.content.group_details import SelectedGroup, group_chart
from tests.support import load
from tests.tui.views.support import view_data


def test_the_chart_says_which_line_is_the_best_group(sweep):
    runs = load(sweep / "grid")
    [contest] = compare(runs).contests
    worst = SelectedGroup(contest.groups[-1], contest)
    traces = group_chart(view_data(runs), worst).chart.traces
    late_rewards = {trace.label: trace.series.values[-5:].mean() for trace in traces}
    assert late_rewards["the best"] > late_rewards["this group"]
