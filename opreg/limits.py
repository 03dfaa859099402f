"""Sizes past which input is refused or inference turns vague. All lie far above real use."""

MAX_RANK = 64  # NumPy's own limit.
MAX_VALUE_SIZE = 256  # Elements of a tensor whose value inference follows, and so of a folded constant.
MAX_FOLDED_TEXT = 4096  # Bytes of the strings in a value that inference folds further.
MAX_DIM_SIZE = 400  # Symbols and operators in a dim; a larger one widens to a bounded unknown.
MAX_INT_BITS = 128  # Bits of a number inside a dim; likewise.
MAX_SHAPE_TEXT = 100_000  # Characters of a shape, dim or condition.
MAX_LIST_LENGTH = 100_000  # Tensors in one list argument.
MAX_NESTING = 32  # Brackets in a spec string, and bodies within bodies.
MAX_NODES = 1_000_000  # In a file, with bodies counted and functions written out.
MAX_CACHE_ENTRIES = 1024  # Per cache of checked calls.
MAX_PLANS = 64  # Plans per graph, and traces per function.
MAX_SHAPE_CLASSES = 16  # Plans for one set of fetches and feeds, after which one general plan serves the rest.
MAX_TEXT_BYTES = 1 << 29  # An `.opg` file, the text in an `.opz`, or a JSON feed.
MAX_STATEMENT_TEXT = 2_000_000  # Characters of one `.opg` statement, apart from strings and comments.
MAX_UNZIPPED_BYTES = 1 << 35  # All that an `.opz` or `.npz` holds.
MAX_UNZIP_RATIO = 200  # Unzipped size over file size, once the former passes the next limit.
MAX_UNZIPPED_AT_ANY_RATIO = 1 << 27
