"""xlsx, xls and ods."""

import io

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from app.errors import Invalid
from app.files.context import ParseContext, fold, listing, quote
from app.files.formats.container import refusing_damage
from app.files.formats.workbook_size import checked_budget
from app.files.layout.grid import CellGrid
from app.files.limits import MAX_WIDTH, check_size
from app.files.values.cells import cell_text


def open_workbook(data: bytes, context: ParseContext) -> dict[str, CellGrid]:
    """Return the sheet that was asked for, or else every visible one."""
    budget = checked_budget(data)
    with refusing_damage("workbook", CalamineError, OSError, ValueError, OverflowError):
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        grids, context.choices["sheet_names"] = {}, _sheet_names(book, None)
        for name in _sheet_names(book, context.options.sheet):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            last_row, last_column = sheet.end or (0, 0)
            check_size(last_row + 1, last_column + 1, budget, MAX_WIDTH)
            budget -= (last_row + 1) * (last_column + 1)
            rows = sheet.to_python(skip_empty_area=False)
            grids[name] = CellGrid([[cell_text(cell) for cell in row] for row in rows], context.options)
    filled = {name: grid for name, grid in grids.items() if any(map(any, grid.head))}
    if not filled:
        raise Invalid("empty_file", f"There are no cells at the top of the sheets {listing(grids)}.")
    return filled


def _sheet_names(book: CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    if found := [wanted] if wanted in names else [name for name in names if fold(name) == fold(wanted)]:
        return found[:1]
    raise Invalid("unknown_sheet", f"There is no sheet {quote(wanted)}. Set `sheet` to one of {listing(names, 20)}.")
