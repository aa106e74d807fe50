from pathlib import Path

words = len(Path("document.md").read_text().split())
sections = Path("outline.txt").read_text().splitlines()
common = [line.split() for line in Path("words.txt").read_text().splitlines()]

Path("report.md").write_text(
    f"{words} words in {len(sections)} sections: {', '.join(sections)}\n"
    f"Most used: {', '.join(f'{word} ({count})' for count, word in common)}\n"
)
print("wrote report.md")
