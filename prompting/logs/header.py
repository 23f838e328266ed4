"""Find a log's header, assign a role to each column, and extract a line's cells by role."""

import re
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from itertools import cycle

from prompting.logs.diagnostics import NotALogError
from prompting.logs.formats.table1 import is_prompt_flag
from prompting.logs.rows import NO_ACTIVITY_LABELS, Cells, is_value
from racog.sheet import HEADER_SEARCH_ROWS, find_header, split_line

WHITESPACE = " "  # as a separator, it stands for any run of spaces and tabs


class Role(StrEnum):
    """The meaning of a column."""

    DATE = auto()
    TIME = auto()
    END_DATE = auto()
    END_TIME = auto()
    SENSOR = auto()
    VALUE = auto()
    ANNOTATION = auto()
    PROMPT = auto()
    STEP = auto()


class UnusedColumnKind(StrEnum):
    """What the name of a column without a role indicates. `extra_columns` interprets them."""

    SUBJECT = auto()
    QUALIFIER = auto()
    METADATA = auto()
    UNKNOWN = auto()


# All names are in the form that `_normalize_name` returns.
_NAMES_BY_ROLE = {
    Role.DATE: "date day startdate begindate",
    Role.TIME: "time timestamp datetime lastchanged lastupdated "
    "start starttime starttimestamp startdatetime started startedat begin begintime from",
    Role.END_DATE: "enddate stopdate",
    Role.END_TIME: "end endtime endtimestamp enddatetime ended endedat stop stoptime "
    "finish finishtime to until",
    Role.SENSOR: "sensor sensorid sensorname entityid",
    Role.VALUE: "value val status state message sensormessage sensorstatus reading "
    "sensorvalue sensorstate",
    Role.ANNOTATION: "annotation annotations activity activities label activitylabel",
    Role.PROMPT: "prompt prompts prompted promptgiven",
    Role.STEP: "step steps",
}
_ROLE_BY_NAME = {name: role for role, names in _NAMES_BY_ROLE.items() for name in names.split()}
_ROOM_NAMES = ("location", "locationname", "locationid", "room", "roomname", "place", "area")
_DEVICE_NAMES = ("device", "deviceid", "devicename", "entity", "appliance", "appliancename")
_TYPE_NAMES = ("type", "kind", "sensortype", "devicetype")
# In order of preference, the names of the sensor column in a table without a `sensor` column.
_FALLBACK_SENSOR_NAMES = (*_DEVICE_NAMES, "name", *_ROOM_NAMES, "sensortype", "devicetype")
_SUBJECT_NAME = re.compile(
    "log|pid|(patient|participant|subject|person|resident|user|client|"
    "home|house|household|apartment|flat|site)(id|name|code|no|number)?"
)
# In the order in which they are appended to a sensor's name.
_QUALIFIER_NAMES = (
    *_ROOM_NAMES,
    *_DEVICE_NAMES,
    *_NAMES_BY_ROLE[Role.SENSOR].split(),
    *("attribute", "field", "property", "capability", "measurement", "metric", "quantity"),
    *("parameter", "variable", "channel", "key"),
    *_TYPE_NAMES,
    *("unit", "units"),
)
_METADATA_NAME = re.compile(
    "(note|remark|comment)s?|description|battery(level)?|rssi|lqi|linkquality|signal|voltage|"
    "quality|confidence|duration|index|row|rowid|unnamed0|weekday|timezone"
)
_REQUIRED_ROLES = (Role.TIME, Role.SENSOR, Role.VALUE)
_TABLE_1_ROLES = [Role.DATE, Role.TIME, Role.SENSOR, Role.VALUE, Role.ANNOTATION, Role.PROMPT]
_WHITESPACE_DELIMITED_CELL = re.compile(r"(?i)\S+(?:\s+[AP]\.?M\.?(?!\S))?")


def split_cells(line: str, separator: str) -> list[str]:
    """Split `line` at `separator`. AM or PM is not split from its time by whitespace."""
    if separator == WHITESPACE:
        return _WHITESPACE_DELIMITED_CELL.findall(line)
    return split_line(line, separator)


@dataclass(frozen=True)
class LogHeader:
    """A log's column `names`, and the index of the column of each role."""

    line_number: int
    separator: str
    names: list[str]
    indices: dict[Role, int]

    @property
    def is_home_assistant(self) -> bool:
        """Whether this is the header of Home Assistant's history export."""
        return "entityid" in map(_normalize_name, self.names)

    @property
    def is_events_export(self) -> bool:
        """Whether `prompting events --log-names` wrote the file, so its order is meaningful."""
        return self.names[-1] == "log" and Role.STEP in self.indices

    @property
    def is_interval(self) -> bool:
        """Whether each row has a start time and an end time."""
        return Role.END_TIME in self.indices

    @property
    def has_table_1_order(self) -> bool:
        """Whether the columns are those of Table 1, in its order."""
        roles = _TABLE_1_ROLES if Role.DATE in self.indices else _TABLE_1_ROLES[1:]
        is_complete = Role.VALUE in self.indices and not self.unused_indices
        return is_complete and list(self.indices) == roles[: len(self.names)]

    @cached_property
    def unused_indices(self) -> list[int]:
        """The indices of the named columns that have no role."""
        used = self.indices.values()
        return [index for index, name in enumerate(self.names) if name and index not in used]

    @property
    def room_index(self) -> int | None:
        """The index of the unused column that names each sensor's room, if there is one."""
        return next(iter(self._find_by_name(_ROOM_NAMES)), None)

    @property
    def type_index(self) -> int | None:
        """The index of the unused column that names each sensor's type, if there is one."""
        return next(iter(self._find_by_name(_TYPE_NAMES)), None)

    def find_unused_columns(self, kind: UnusedColumnKind) -> list[int]:
        """Return the indices of the unused columns of `kind`."""
        if kind is UnusedColumnKind.QUALIFIER:
            return self._find_by_name(_QUALIFIER_NAMES)
        return [index for index in self.unused_indices if _classify_name(self.names[index]) is kind]

    def is_identifier(self, index: int) -> bool:
        """Return whether column `index` has a name such as `id`, `hub_id` or `hubId`."""
        return bool(re.search(r"(?:\b|_)(?i:id)$|[a-z]I[dD]$", self.names[index]))

    def _find_by_name(self, names: tuple[str, ...]) -> list[int]:
        unused = [(index, _normalize_name(self.names[index])) for index in self.unused_indices]
        return [index for name in names for index, unused_name in unused if unused_name == name]

    @cached_property
    def _timestamp_indices(self) -> list[int]:
        roles = (Role.DATE, Role.TIME, Role.END_DATE, Role.END_TIME)
        return [self.indices[role] for role in roles if role in self.indices]

    @property
    def starts_with_timestamps(self) -> bool:
        """Whether the date and time columns come first, and in order."""
        return self._timestamp_indices == list(range(len(self._timestamp_indices)))

    @cached_property
    def _payload_indices(self) -> list[int]:
        return [index for index in range(len(self.names)) if index not in self._timestamp_indices]

    def move_timestamps_first(self, text: str) -> str:
        """Move each line's date and time cells to its start, where `split_lines` expects them."""
        if self.starts_with_timestamps:
            return text
        indices = self._timestamp_indices
        separator, padding, lines = self.separator, [""] * len(self.names), []
        descending_indices = sorted(indices, reverse=True)
        for line in text.split("\n")[:-1]:
            cells = split_cells(line, separator) + padding
            timestamp = " ".join([cells[index] for index in indices])
            for index in descending_indices:
                del cells[index]
            if '"' in line and separator != WHITESPACE:
                cells = ['"' + cell.replace('"', '""') + '"' for cell in cells]
            lines.append(separator.join([timestamp, *cells]).rstrip())
        return "\n".join([*lines, ""])

    def split_payload(self, payload: str) -> dict[int, str]:
        """Return the cells that follow a line's timestamps, by column index."""
        indices = self._payload_indices
        # The hyphen stands in for the timestamp. Any text joined to it makes the line invalid.
        first_cell, *cells = split_cells(f"-{payload}", self.separator)
        if self.separator == "\t" and len(cells) != len(indices):
            # Spaces may replace a tab, or a tab may be doubled.
            tokens = dict(zip(indices, payload.split(), strict=False))
            if len(payload.split()) == len(indices) and self._has_valid_cells(tokens):
                return tokens
            if self.is_interval and len(cells) > len(indices):
                cells = [cell for cell in cells if cell]
        if first_cell != "-":
            return {}
        return dict(zip([*indices, len(self.names)], cells, strict=False))

    def _has_valid_cells(self, cells: dict[int, str]) -> bool:
        value_index, flag_index = self.indices.get(Role.VALUE), self.indices.get(Role.PROMPT)
        has_value = value_index is None or is_value(cells[value_index])
        return has_value and (flag_index is None or is_prompt_flag(cells[flag_index]))

    def extract_record(self, cells: dict[int, str]) -> Cells:
        """Return the sensor, value, annotation and prompt. Without a value column, it is ON."""
        fields = {role: cells.get(index, "") for role, index in self.indices.items()}
        annotation = fields.get(Role.ANNOTATION, "")
        if Role.STEP in fields:
            annotation = _join_step_tags(annotation, fields[Role.STEP])
        elif Role.ANNOTATION not in fields and Role.PROMPT not in fields:
            annotation = cells.get(len(self.names), "")  # CASAS may omit the label column's name
        value = fields.get(Role.VALUE, "ON")
        return fields[Role.SENSOR], value, annotation, fields.get(Role.PROMPT, "")


def find_log_header(origin: str, text: str) -> LogHeader | None:
    """Return the header of `text`, or None. Raise `NotALogError` if it lacks a required column."""
    head = "\n".join(text[: 2**20].split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS])
    # Most logs have no header, and this test is much faster than the search.
    if re.search(r"(?m)^(?!.*\d:\d\d).*\w", head) or re.search("sensor|entity", head.lower()):
        spaced_head = re.sub(r"(?i) (?=ID\b)|(?:(?<=\bstart)|(?<=\bend)) (?=time|date)", "", head)
        spaced_head = spaced_head.replace("\t", " ")
        row = find_header(head, _is_usable_header)
        if row := row or find_header(spaced_head, _is_whitespace_header, WHITESPACE):
            return _create_header(row.line_number, row.separator, row.cells)
    header = _create_header(1, ",", re.split(r"[,;\t|]", head.partition("\n")[0]))
    missing_roles = " or ".join(role for role in _REQUIRED_ROLES if role not in header.indices)
    if not missing_roles or len(header.indices) < (2 if Role.SENSOR in header.indices else 3):
        return None
    has_sensor_name = Role.SENSOR in map(_ROLE_BY_NAME.get, map(_normalize_name, header.names))
    if header.starts_with_timestamps and Role.TIME in header.indices and not has_sensor_name:
        # A file such as `time,room,temperature` can be parsed by position.
        is_positional = header.is_interval or Role.SENSOR in header.indices
        if is_positional and not header.find_unused_columns(UnusedColumnKind.SUBJECT):
            return None
    raise NotALogError(origin, f"the header has no {missing_roles} column")


def _create_header(line_number: int, separator: str, cells: list[str]) -> LogHeader:
    names = [cell.strip() for cell in cells]
    indices = _assign_roles(names)
    # Interval files are often aligned with repeated tabs.
    if separator == WHITESPACE or (separator == "\t" and Role.END_TIME in indices and names[0]):
        names = [name for name in names if name]
        indices = _assign_roles(names)
    return LogHeader(line_number, separator, names, indices)


def _normalize_name(name: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", name[:100].lower())


def _classify_name(name: str) -> UnusedColumnKind:
    name = _normalize_name(name)
    if _SUBJECT_NAME.fullmatch(name):
        return UnusedColumnKind.SUBJECT
    if name in _QUALIFIER_NAMES:
        return UnusedColumnKind.QUALIFIER
    if name in _ROLE_BY_NAME or _METADATA_NAME.fullmatch(name):
        return UnusedColumnKind.METADATA
    return UnusedColumnKind.UNKNOWN


def _assign_roles(names: list[str]) -> dict[Role, int]:
    """Return the index of the first column of each role, in column order."""
    names = [_normalize_name(name) for name in names]
    indices: dict[Role, int] = {}
    for index, name in enumerate(names):
        if name in _ROLE_BY_NAME:
            indices.setdefault(_ROLE_BY_NAME[name], index)
    for date_role, time_role in [(Role.DATE, Role.TIME), (Role.END_DATE, Role.END_TIME)]:
        if date_role in indices and time_role not in indices:  # a lone date column has the time
            indices[time_role] = indices.pop(date_role)
    fallback_names: tuple[str, ...] = _FALLBACK_SENSOR_NAMES
    if Role.END_TIME in indices:
        for role in (Role.ANNOTATION, Role.PROMPT, Role.STEP):  # intervals are not annotated
            indices.pop(role, None)
        if Role.VALUE in indices:  # without a value, `id` may identify an activity
            fallback_names = (*fallback_names, "id")
    for name in fallback_names:
        if name in names:
            indices.setdefault(Role.SENSOR, names.index(name))
    return dict(sorted(indices.items(), key=lambda item: item[1]))


def _is_usable_header(cells: list[str]) -> bool:
    """Require a time and a sensor, and a value unless the rows are intervals or room visits."""
    header = _create_header(0, ",", cells)
    if not {Role.TIME, Role.SENSOR} <= header.indices.keys():
        return False
    if Role.VALUE in header.indices or header.is_interval:
        return True
    # Any other column of a location table might be its value, so none is allowed.
    harmless_kinds = (UnusedColumnKind.SUBJECT, UnusedColumnKind.METADATA)
    return _normalize_name(header.names[header.indices[Role.SENSOR]]) in _ROOM_NAMES and all(
        _classify_name(header.names[index]) in harmless_kinds or header.is_identifier(index)
        for index in header.unused_indices
    )


def _is_whitespace_header(cells: list[str]) -> bool:
    """Allow at most one unknown name, so that a sentence is not mistaken for a header."""
    header = _create_header(0, WHITESPACE, cells)
    return (
        _is_usable_header(cells) and len(header.find_unused_columns(UnusedColumnKind.UNKNOWN)) <= 1
    )


def _join_step_tags(activities: str, steps: str) -> str:
    """Convert the activity and step cells of `prompting events` to a Table 1 annotation."""
    names = activities.replace("-", "%2D").split(";")  # here a hyphen is part of the name
    if steps.lower() in NO_ACTIVITY_LABELS:
        return activities if activities.lower() in NO_ACTIVITY_LABELS else ",".join(names)
    return ",".join(f"{name}-{step}" for name, step in zip(cycle(names), steps.split(";")))
