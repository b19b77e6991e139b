def layer_parameters(
    width: int, hidden: int, experts: int, top_k: int, shared: int
) -> tuple[int, int]:
    """Total and active, for a router, `experts` gated MLPs and `shared` more of the same size."""
    one_expert = 3 * width * hidden
    # TODO: add the router and the shared experts. And not every routed expert is active.
    total = experts * one_expert
    active = total
    return total, active
