"""Text and HTML for a program that has no notebook."""

from pi_jev_demo import Jev, Noul
from pi_jev_demo.display import html, text


def test_render_draws_an_answer_with_its_label():
    answers = Jev("simulated").ask("Hello", greeting=Noul("Is this a <greeting>?"))
    assert "greeting" in text.render(answers) and "simulated" in text.render(answers)
    assert "simulated" in html.render(answers) and "<greeting>" not in html.render(answers)
