"""Real PDF and Word files, made from text."""

import io

import docx
from fpdf import FPDF


def build_pdf(text="", *, rows=(), pages=1, password=None):
    """Paragraphs are rewrapped and justified, as a word processor would."""
    document = FPDF()
    if password is not None:
        document.set_encryption(owner_password="owner", user_password=password)
    document.set_font("Helvetica", size=11)
    for _ in range(pages):
        document.add_page()
    for paragraph in filter(None, text.split("\n\n")):
        document.multi_cell(0, 5, " ".join(paragraph.split()), align="J")
        document.ln(6)
    if rows:
        with document.table(rows, text_align="LEFT"):
            pass
    return bytes(document.output())


def build_docx(*blocks):
    """Each block is a paragraph, a "# Heading" or a list of table rows."""
    document = docx.Document()
    for block in blocks:
        if isinstance(block, list):
            table = document.add_table(0, len(block[0]))
            for row in block:
                for cell, text in zip(table.add_row().cells, row, strict=True):
                    cell.text = text
        elif block.startswith("# "):
            document.add_heading(block[2:])
        else:
            document.add_paragraph(block)
    saved = io.BytesIO()
    document.save(saved)
    return saved.getvalue()
