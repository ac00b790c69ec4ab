from graphlib import TopologicalSorter

import grimp


def test_no_module_is_in_a_circle_of_imports():
    """import-linter's contract compares siblings, so misses a package and its own module."""
    graph = grimp.build_graph("bayeslab", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("bayeslab.workflow.results") < order.index("bayeslab.api.posterior")
