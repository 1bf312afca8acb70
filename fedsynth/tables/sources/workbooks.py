"""Excel and OpenDocument workbooks."""

from itertools import chain, islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from fedsynth.errors import quoted
from fedsynth.study.sites import SiteSettings
from fedsynth.tables.sources.layout import TOP_ROWS, layout_of, records_only
from fedsynth.tables.sources.source import Source, Unreadable, collected, columns_of, text_of

BATCH_ROWS = 20_000


def read_workbook(path: Path, settings: SiteSettings) -> Source:
    try:
        sheet, sheet_notes = _chosen_sheet(path, settings.sheet)
    except CalamineError as error:
        raise Unreadable(f"cannot be read as a workbook: {error}. Save it again, without a password.") from None
    rows = sheet.iter_rows()
    top = list(islice(rows, (settings.header_row or 0) + TOP_ROWS))
    layout = layout_of([list(map(text_of, row)) for row in top], settings)
    if len(layout.header) != len(top[0]):
        raise Unreadable(f"has {len(top[0])} columns, but `names` lists {len(layout.header)}. List them all.")
    records = chain(top[layout.skipped :], rows)
    batches = iter(lambda: columns_of(islice(records, BATCH_ROWS)), [])
    return records_only(collected(layout.header, batches), [*sheet_notes, *layout.notes])


def _chosen_sheet(path: Path, wanted: str | None) -> tuple[CalamineSheet, list[str]]:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        if wanted and wanted not in workbook.sheet_names:
            raise Unreadable(f'has no sheet "{wanted}". Set `sheet` to one of {quoted(workbook.sheet_names)}.')
        visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = (
            workbook.get_sheet_by_name(name, load_merged_cells=False) for name in ([wanted] if wanted else visible)
        )
        # The table is rarely on a cover or in a list of codes, and these are smaller.
        filled = sorted((sheet for sheet in sheets if sheet.end), key=lambda sheet: -sheet.height * sheet.width)
    if not filled:
        raise Unreadable("is empty. Export the table again.")
    largest, *others = filled
    note = f'Its sheet "{largest.name}" is read, not {quoted(sheet.name for sheet in others)}; `sheet` chooses.'
    return largest, [note] if others else []
