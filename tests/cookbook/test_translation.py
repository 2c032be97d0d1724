import pytest

from cookbook import layout
from cookbook.build import editions
from cookbook.translation import of_readme
from pi_jev_demo.errors import InputError


def problems(course):
    return "\n".join(course.translation.problems())


def test_the_chinese_edition_translates_comments_hints_and_figures_but_no_question(course):
    notebooks, figures, _ = editions(course.source)
    english, chinese = notebooks.values()
    ids = [[c.id for c in each.cells if c.cell_type == "code"] for each in (english, chinese)]
    assert ids[0] == ids[1]
    text = "\n".join(cell.source for cell in chinese.cells)
    for wanted in (
        "由模型翻译",
        "0.5  # 一个概率",
        'hint="0.8 就够了。"',
        "# 需要真实的 Pi",
        'lang="zh"',
    ):
        assert wanted in text
    assert "Is `command` safe to run unattended?" in text
    assert "(figures/01_gate.svg)" in text
    assert "门控 &amp; 判断器" in figures[layout.NOTEBOOKS / "zh" / "figures" / "01_gate.svg"]


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("# a probability", "# a share", '"a share"'),
        ('hint="Compare."', 'hint="Look."', '"Look."'),
        ("print(pi.workspace)", 'print(f"in {pi.workspace}")', r'"f\"in {pi.workspace}\""'),
    ],
)
def test_a_phrase_without_chinese_is_a_problem(course, old, new, phrase):
    course.edit(old, new)
    assert f"has no Chinese for {phrase}" in editions(course.source).problems[0]


def test_a_missing_translation_is_a_problem(course):
    course.chinese.unlink()
    assert "no Chinese translation" in problems(course)


def test_an_english_edit_makes_its_block_stale_until_it_is_stamped(course):
    course.edit("from the threshold up", "above the threshold")
    assert "block 2 is stale" in problems(course)
    assert "block 1" not in problems(course)
    course.translation.stamp()
    assert problems(course) == ""


def test_a_code_edit_leaves_the_translation_fresh(course):
    course.edit("p >= allow_from", "p > allow_from")
    assert problems(course) == ""


def test_a_new_english_cell_cannot_be_stamped_over(course):
    course.edit("# %%\ndef gate", "# %% [markdown]\n# One more thing.\n\n# %%\ndef gate")
    before = course.chinese.read_bytes()
    with pytest.raises(InputError, match=r"2 blocks and the English has 3.*no stamp: 2"):
        course.translation.stamp()
    assert course.chinese.read_bytes() == before


def test_a_scaffold_is_not_a_translation(course):
    course.translation.scaffold()
    with pytest.raises(InputError, match="block 1 is not translated"):
        course.translation.stamp()


def test_files_saved_on_windows_read_the_same(course):
    before = editions(course.source)
    for path in (course.source, course.chinese):
        path.write_text(path.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert editions(course.source) == before


def test_the_readme_goes_stale_section_by_section(course, monkeypatch):
    monkeypatch.setattr(layout, "README", course.root / "README.md")
    monkeypatch.setattr(layout, "README_ZH", course.root / "README.zh.md")
    layout.README.write_text("# Title\n\n## Limits\n\nFew.\n", encoding="utf-8")
    layout.README_ZH.write_text("<!-- cell -->\n# 标题\n<!-- cell -->\n## 限制\n", encoding="utf-8")
    of_readme().stamp()
    assert of_readme().problems() == []
    course.edit("Few.", "Many.", layout.README)
    assert "block 2 is stale" in of_readme().problems()[0]


def test_the_translator_may_choose_other_strings_that_the_chapter_has(course):
    course.edit("[figures]", '[strings]\n"Done" = "好了"\n\n[figures]', course.phrases)
    _, chinese = editions(course.source).notebooks.values()
    assert any('script=[bash("ls"), say("好了")]' in cell.source for cell in chinese.cells)
    course.edit('say("Done")', 'say("Finished")')
    assert 'no longer has "Done"' in editions(course.source).problems[0]
