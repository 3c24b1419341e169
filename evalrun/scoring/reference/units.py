"""Units, currencies, months and number words, under their usual spellings without accents."""

from decimal import Decimal
from typing import NamedTuple

from evalrun.scoring.vocabulary import numbered


class Unit(NamedTuple):
    dimension: str
    size: Decimal


_SIZES = {
    "duration": {
        "0.001": "ms millisecond milliseconds",
        "1": "s sec secs second seconds sekunden",
        "60": "min mins minute minutes minuten minutos",
        "3600": "h hr hrs hour hours stunde stunden heure heures hora horas",
        "86400": "day days tag tage tagen jour jours dia dias",
        "604800": "wk wks week weeks woche wochen semaine semaines semana semanas",
        "1209600": "fortnight",
    },
    "months": {
        "1": "mo month months monat monate monaten mois mes meses",
        "12": "yr yrs year years jahr jahre jahren ans ano anos",
        "120": "decade decades",
    },
    "length": {
        "0.001": "mm millimeter millimeters millimetre millimetres",
        "0.01": "cm centimeter centimeters centimetre centimetres",
        "1": "m meter meters metre metres",
        "1000": "km kms kilometer kilometers kilometre kilometres",
        "0.0254": "inch inches",
        "0.3048": "ft foot feet",
        "0.9144": "yd yard yards",
        "1609.344": "mi mile miles",
    },
    "mass": {
        "0.000001": "mcg μg microgram micrograms",
        "0.001": "mg milligram milligrams",
        "1": "g gram grams gramm",
        "1000": "kg kgs kilo kilos kilogram kilograms kilogramm",
        "1000000": "ton tons tonne tonnes",
        "28.3495": "oz ounce ounces",
        "453.592": "lb lbs",
    },
    "volume": {
        "0.001": "ml milliliter milliliters millilitre millilitres",
        "1": "l liter liters litre litres",
        "3.78541": "gal gallon gallons",
    },
    "data": {
        "1": "byte bytes",
        "1e3": "kb kilobyte kilobytes",
        "1e6": "mb megabyte megabytes",
        "1e9": "gb gigabyte gigabytes",
        "1e12": "tb terabyte terabytes",
    },
    "data rate": {"1": "kbps", "1e3": "mbps", "1e6": "gbps"},
    "power": {"1": "w watt watts", "1e3": "kw kilowatt kilowatts", "1e6": "mw megawatt megawatts"},
    "voltage": {"1": "v volt volts", "1e3": "kv"},
    "frequency": {"1": "hz hertz", "1e3": "khz", "1e6": "mhz", "1e9": "ghz"},
    "speed": {"1": "kph kmh", "1.609344": "mph"},
    "share": {"1": "% percent pct prozent"},
    "celsius": {"1": "celsius centigrade"},
    "fahrenheit": {"1": "fahrenheit"},
    "dollars": {"1": "$ usd dollar dollars", "0.01": "¢ cent cents"},
    "euros": {"1": "€ eur euro euros"},
    "sterling": {"1": "£ gbp", "0.01": "pence"},
    "pounds": {"1": "pound pounds"},
    "yen": {"1": "¥ jpy yen cny rmb yuan"},
    "rupees": {"1": "₹ inr rs rupee rupees"},
    "francs": {"1": "chf franc francs"},
    "canadian dollars": {"1": "cad"},
    "australian dollars": {"1": "aud"},
}
UNITS = {
    spelling: Unit(dimension, Decimal(size))
    for dimension, sizes in _SIZES.items()
    for size, spellings in sizes.items()
    for spelling in spellings.split()
}
WRITTEN_FIRST = frozenset(("$", "€", "£", "¥", "₹", "usd", "eur", "gbp", "jpy", "inr", "rs", "chf", "cad", "aud"))
UNIT_PHRASES = {
    ("per", "cent"): "%",
    ("°", "c"): "celsius",
    ("°", "f"): "fahrenheit",
    ("degrees", "c"): "celsius",
    ("degrees", "f"): "fahrenheit",
    ("degrees", "celsius"): "celsius",
    ("degrees", "fahrenheit"): "fahrenheit",
    ("km", "/", "h"): "kph",
    ("miles", "per", "hour"): "mph",
    ("kilometers", "per", "hour"): "kph",
    ("kilometres", "per", "hour"): "kph",
    ("us", "dollars"): "usd",
    ("canadian", "dollars"): "cad",
    ("australian", "dollars"): "aud",
    ("swiss", "francs"): "chf",
}
PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "year", "annually": "year"}
BEFORE_A_UNIT = frozenset(("business", "working", "calendar", "full", "consecutive"))


MONTHS = numbered(
    1,
    1,
    """january jan januar janvier enero, february feb februar fevrier febrero, march mar marz marzo,
    april apr avril abril, may mai mayo, june jun juni juin junio, july jul juli juillet julio, august aug aout agosto,
    september sep sept septembre septiembre, october oct oktober octobre octubre, november nov novembre noviembre,
    december dec dezember decembre diciembre""",
)
WEEKDAYS = numbered(1, 1, "monday, tuesday, wednesday, thursday, friday, saturday, sunday")
WEEKDAYS |= {f"{name}s": number for name, number in WEEKDAYS.items()}
SHORT_WEEKDAYS = numbered(1, 1, "mon, tue tues, wed, thu thur thurs, fri, sat, sun")
ORDINALS = numbered(
    1,
    1,
    """first, second, third, fourth, fifth, sixth, seventh, eighth, ninth, tenth, eleventh, twelfth, thirteenth,
    fourteenth, fifteenth, sixteenth, seventeenth, eighteenth, nineteenth, twentieth""",
) | {"thirtieth": 30}
ROMAN = numbered(2, 1, "ii, iii, iv, , vi, vii, viii, ix, , xi, xii, xiii, xiv, xv, xvi, xvii, xviii, xix, xx")
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6, "crore": 10**7}
SCALES |= {"millionen": 10**6, "billion": 10**9, "mn": 10**6, "bn": 10**9, "trillion": 10**12}
FRACTIONS = {"½": Decimal("0.5"), "¼": Decimal("0.25"), "¾": Decimal("0.75")}
