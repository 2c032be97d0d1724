"""What the course itself says in a chapter's kernel, in the language of the notebook."""

language = "en"
"""Set by `start`."""

CHINESE = {
    # Banners
    "pi:    {mode} ({meaning})": "Pi：{mode}（{meaning}）",
    "judge: {mode} ({meaning})": "判断器：{mode}（{meaning}）",
    "model: scripted (its replies are written in the cells), unless a cell names a live one": (
        "模型：scripted（回复是写在单元格里的脚本），除非某个单元格指定了在线模型"
    ),
    "real hooks, tools and transcripts, in a temporary folder": (
        "真实的钩子、工具和会话记录，在临时文件夹里运行"
    ),
    "a small Python stand-in; cells that need real Pi are skipped": (
        "用 Python 写的小型替身；需要真实 Pi 的单元格会被跳过"
    ),
    "questions go to the service and spend its key; JUDGE = 'simulated' sends nothing": (
        "问题会发给在线服务，并消耗密钥的额度；设为 JUDGE = 'simulated' 则什么都不发送"
    ),
    "live answers, replayed from a cassette": "从录制文件回放的在线答案",
    "simple heuristics; its numbers say nothing about Jev": "简单的启发式规则；其数字不代表 Jev",
    "Going on with the Pi {version} on PATH.": "改用 PATH 上的 Pi {version}。",
    "Going on with the simulated Pi.": "改用模拟的 Pi。",
    "Skipped: this cell needs real Pi, and this Pi is simulated.": (
        "已跳过：这个单元格需要真实的 Pi，而当前的 Pi 是模拟的。"
    ),
    "This notebook is newer than the installed package. Upgrade pi-jev-cookbook (in a clone, run "
    "`git pull`), then restart the kernel.": (
        "此 notebook 比已安装的软件包新。请升级 pi-jev-cookbook（在克隆的仓库里运行 `git pull`），"
        "然后重启内核。"
    ),
    # Verdicts
    "passed": "通过",
    "not attempted": "尚未作答",
    "wrong": "不正确",
    "fill in the cell above, run it, then run this one.": "请填写并运行上一格，再运行这一格。",
    "{count} of {count} cases.": "{count} 个用例全部通过。",
    "{call} {mistake}; expected {expected}.\nHint: {hint}": (
        "{call} {mistake}；应为 {expected}。\n提示：{hint}"
    ),
    "gave {result}": "得到 {result}",
    "raised {error}": "抛出了 {error}",
    "something else": "别的结果",
    "Ask a Noul that names `{field}`, about a state with that field.": (
        "请提一个写明 `{field}` 的 Noul，并在状态里放入这个字段。"
    ),
    "Ask the `judge` that your function is given, and not `jev`.": (
        "要问传给你的函数的那个 `judge`，而不是 `jev`。"
    ),
    "Every path through your function needs a `return` with a value.": (
        "函数的每个分支都需要用 `return` 返回一个值。"
    ),
    # Comments that any chapter may have
    "your code here": "在这里写你的代码",
    "needs real Pi": "需要真实的 Pi",
    "auto, real or simulated": "可选 auto、real 或 simulated",
    "auto, live, recorded or simulated": "可选 auto、live、recorded 或 simulated",
    "if this fails, upgrade the package": "如果这一行报错，请升级软件包",
}


def message(english: str, **values: object) -> str:
    return (CHINESE.get(english, english) if language == "zh" else english).format(**values)
