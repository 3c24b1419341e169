import pytest

from evalrun import TrialError
from evalrun.drivers.sandbox import names_in, render

VALUES = {
    "name": "Ada",
    "order": {"items": [{"sku": "b", "n": 2}, {"sku": "a<", "n": 1}], "paid": True, "note": None},
    "many": list(range(300)),
}


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("No tags {#here} or {there}.\n", "No tags {#here} or {there}.\n"),
        ("{{ name | upper }}!\n", "ADA!\n"),
        ("{{ order.items[0] }} {{ order.paid }} {{ order['note'] }}", '{"sku":"b","n":2} true null'),
        ("{% for i in order.items if i.n %}{{ loop.index }}.{{ i.sku }} {% endfor %}", "1.b 2.a< "),
        ("{% for key, n in order.items[1].items() %}{{ key }}={{ n }};{% endfor %}", "sku=a<;n=1;"),
        ("{{ order.items | map(attribute='sku') | sort | join(', ') }}", "a<, b"),
        ("{{ order.items | selectattr('n', 'even') | length }} {{ many[1:3] }}", "1 [1,2]"),
        ("{{ order.items[1] | tojson }} {{ [1] | tojson(indent=1) }}", '{"sku":"a<","n":1} [\n 1\n]'),
        ("{{ nope | default('x') }}{{ order.get('nope', 'y') }}{{ 'z' if nope is defined }}", "xy"),
        ("{% set n = 7 % 4 * 2 + 1 %}{{ '-' * n ~ (n / 2) | round(1) }}", "-------3.5"),
        ("{% raw %}{{ name }}{% endraw %}", "{{ name }}"),
        ("{% for a in many %}{% for b in order.items %}{% endfor %}{% endfor %}", ""),
    ],
)
def test_what_prompts_need_works(template, text):
    assert render(template, VALUES) == text


def test_looking_into_a_large_value_in_a_loop_is_cheap():
    template = "{% for n in big.rows %}{{ big['rows'][n] + big.rows | length }} {% endfor %}"
    assert render(template, {"big": {"rows": list(range(2000))}}).endswith("3998 3999 ")


def test_a_value_is_never_expanded_again():
    assert render("{{ name }}", {"name": "{{ 1 + 1 }}"}) == "{{ 1 + 1 }}"


def test_names_are_those_that_the_template_asks_for():
    assert names_in("{% for x in list %}{{ x }}{{ other.key }}{% endfor %}") == {"list", "other"}


@pytest.mark.parametrize(
    "template", ["{{ nope }}", "{{ order.nope }}", "{{ [nope] }}", "{% if nope %}{% endif %}", "{{ nope | tojson }}"]
)
def test_an_undefined_name_is_an_error(template):
    with pytest.raises(TrialError, match="nope"):
        render(template, VALUES)


@pytest.mark.parametrize(
    "template",
    [
        "{{ name.__class__ }}",
        "{{ name | attr('__class__') }}",
        "{{ order.keys }}",
        "{{ order.clear() }}",
        "{{ self }}",
        "{% include 'eval.json' %}",
        "{{ name",
    ],
)
def test_nothing_but_data_can_be_reached(template):
    with pytest.raises(TrialError, match="cannot be rendered"):
        render(template, VALUES)


@pytest.mark.parametrize(
    "template",
    [
        "{% for a in many %}{% for b in many %}{% for c in many %}{% endfor %}{% endfor %}{% endfor %}",
        "{% for a in 'x' * 999999 %}{% endfor %}",
        "{% for a in range(99999) %}{% endfor %}",
        "{% for a in many recursive %}{{ loop(many) }}{% endfor %}",
        "{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}",
        "{% set text %}x{% endset %}",
        "{{ 'x' | center(999999999) }}",
        "{{ '' | indent(999999999) }}",
        "{{ ['x'] | map('indent', 999999999) | list }}",
        "{{ 'x'.ljust(999999999) }}",
        "{{ '%999999999s' % 'x' }}",
        "{{ '%999999999d' is odd }}",
        "{{ '{:999999999}'.format(1) }}",
        "{{ 'x' * 999999999 }}",
        "{{ 999999999 * [1] }}",
        "{{ 9 ** 999999999 }}",
        "{{ 1.5 | round(999999999, 'ceil') }}",
        "{{ ('x' * 99999) | replace('x', 'y' * 99999) }}",
        "{{ ('x' * 99999) | join('y' * 99999) }}",
        pytest.param("{% set a = 'x' %}" + "{% set a = a ~ a %}" * 40, id="doubled text"),
        pytest.param("{% set a = 'x' * 999 %}" + "{% set a = [a, a] %}" * 40 + "{{ a }}", id="shared lists"),
        pytest.param("{% set a = 9 %}" + "{% set a = a * a %}" * 40, id="squared numbers"),
        pytest.param("{{ name }}" * 10_000, id="too many tags"),
    ],
)
def test_a_template_cannot_hang_or_exhaust_the_process(template):
    with pytest.raises(TrialError, match="cannot be rendered") as raised:
        render(template, VALUES)
    assert "MemoryError" not in str(raised.value)
