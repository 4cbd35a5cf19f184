"""How results show themselves in a notebook."""

from typing import Any

from hpcsim.views.notebook import card
from hpcsim.views.plots import Plot
from hpcsim.views.style import styled
from mlrun.report import maps, melting_diagram, mixture_figures
from mlrun.results.whole import Results


@styled()
def of_results(found: dict[str, Any], summary: list[str]) -> str:
    """The summary, beside the figure that answers the study's question."""
    whole, main = Results(**found), None
    if whole.melting:
        main = next(maps.diagrams(whole.melting), None) or melting_diagram.phase_diagram(whole.melting)
        main = main or melting_diagram.order(whole.melting)
    elif whole.mixture:
        main = mixture_figures.accuracy(whole.mixture) or mixture_figures.feature_sets(whole.mixture)
    title = f"Results from {whole.data.runs:,} runs"
    return card(title, lines=summary, figure=main.arrange() if isinstance(main, Plot) else None)
