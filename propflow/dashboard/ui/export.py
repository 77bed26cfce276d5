"""CSV and XLSX responses whose cells a spreadsheet never evaluates as formulas."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO, StringIO
from itertools import chain

from django.http import FileResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

FORMULA_PREFIXES = ("=", "+", "-", "@")


def escape_cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_PREFIXES) else value


def iter_csv_lines(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield "\ufeff"  # Byte order mark. Without it Excel decodes the file with the local code page.
    for row in rows:
        line = StringIO()
        csv.writer(line).writerow(map(escape_cell, row))
        yield line.getvalue()


def build_csv_response(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> StreamingHttpResponse:
    response = StreamingHttpResponse(iter_csv_lines(chain([header], rows)), content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, f"{name}.csv") or ""
    return response


def build_xlsx_response(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> FileResponse:
    import openpyxl  # Imported lazily because it is slow to load.
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Font

    workbook, file = openpyxl.Workbook(), BytesIO()
    sheet = workbook.worksheets[0]
    sheet.freeze_panes = "B2"
    for row_number, row in enumerate(chain([header], rows), 1):
        for column_number, text in enumerate(row, 1):
            cell = sheet.cell(row_number, column_number, ILLEGAL_CHARACTERS_RE.sub("", text))
            cell.data_type = "s"
    for title in sheet[1]:
        title.font = Font(bold=True)
    sheet.sheet_format.defaultColWidth = 24
    workbook.save(file)
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=f"{name}.xlsx")
