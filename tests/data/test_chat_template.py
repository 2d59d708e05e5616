import pytest
from transformers.utils.chat_template_utils import render_jinja_template

import toushi
from toushi.data.chat_template import PLAIN, ChatTemplate, Turn

MESSAGES = [Turn("user", "<b>猫</b> {{ 1 }}"), Turn("assistant", "a"), Turn("user", "b")]
ELABORATE = """{{ bos_token }}
{% for message in messages %}
    {% if loop.index > 2 %}{% break %}{% endif %}
    {%- generation %}{{ message | tojson }}{% endgeneration %}
{% endfor %}"""


@pytest.mark.parametrize("source", [PLAIN, ELABORATE])
def test_it_renders_as_transformers_does(source):
    conversation, marks = [x._asdict() for x in MESSAGES], {"bos_token": "[", "eos_token": "]"}
    theirs = render_jinja_template(
        [conversation], chat_template=source, add_generation_prompt=True, **marks
    )
    assert [ChatTemplate(source, **marks).render(MESSAGES)] == theirs[0]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.pop() }}", "unsafe"),
        ("{% include 'README.md' %}", "no loader"),
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("{% for %}", "Expected"),
    ],
)
def test_it_stays_in_the_sandbox_and_a_fault_is_a_message(source, cause):
    with pytest.raises(toushi.InputError, match=cause):
        ChatTemplate(source).render(MESSAGES)
