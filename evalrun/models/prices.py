"""What a call cost: by the user's own prices, else as the vendor reports, else by the public list, else unknown."""

from functools import cache

from evalrun.records.cell_config import CellConfig
from evalrun.records.cost import Pricing, Usage


def cell_pricing(cell: CellConfig) -> Pricing | None:
    if "inputPricePer1M" not in cell:
        return None
    return Pricing(cell["inputPricePer1M"], cell["outputPricePer1M"])


def price(usage: Usage | None, model: str | None, vendor: str | None, own: Pricing | None) -> float | None:
    if usage is None:
        return None
    if own is not None:
        return own.cost(usage.input_tokens, usage.output_tokens)
    if usage.cost_usd is not None:
        return usage.cost_usd
    return _listed_price(usage, model, vendor) if model and is_listed(model, vendor) else None


@cache
def is_listed(model: str, vendor: str | None) -> bool:
    return _listed_price(Usage(input_tokens=1, output_tokens=1), model, vendor) is not None


def _listed_price(usage: Usage, model: str, vendor: str | None) -> float | None:
    # The list ships with the library, so nothing is fetched.
    import genai_prices

    counted = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens or None,
        cache_write_tokens=usage.cache_write_tokens or None,
        cache_write_1h_tokens=usage.hour_cache_write_tokens or None,
        web_searches=usage.web_searches or None,
    )
    try:
        return float(genai_prices.calc_price(counted, model, provider_id=vendor).total_price)
    except (LookupError, ValueError):
        return None
