"""All that relies on Numba's private parts, each with its reason.

`tests/jit/test_compiling.py` tests each, and `pyproject.toml` bounds Numba's version above.
"""

import contextlib
import functools
import itertools
import os
import pickle
import re
import sys
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import analysis, bytecode, caching, cgutils, compiler, ir_utils, serialize
from numba.core import ir as steps
from numba.extending import intrinsic

from fastwalk.jit import cache

# With reference counting (`_nrt`) on, the epoch loop runs several times slower.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INLINED_OPTIONS = OPTIONS | {"forceinline": True}


def _number_functions_afresh() -> None:
    """Numba tells functions of one name apart by a number that each process counts from 1.

    Code that another process compiled, for another version of a plug-in, could then be linked by
    mistake. So each process, a forked one too, starts from a random number.
    """
    bytecode.FunctionIdentity._unique_ids = itertools.count(int.from_bytes(os.urandom(6)) << 16)


_number_functions_afresh()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_number_functions_afresh)


def keep_on_disk(dispatcher: Any, key: str | None, announce: Callable[[], None]) -> None:
    """Cache a kernel under `key`, unless that is None, and `announce` when it has to compile."""
    dispatcher._cache = _Cache(key, announce)


class _Cache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, key: str | None, announce: Callable[[], None]) -> None:
        self.key, self.announce = key, announce

    def load_overload(self, signature: Any, context: Any) -> Any:
        file = self.file(signature, context)
        if not (file and (content := cache.read(file))):
            self.announce()
            return None
        # Numba's own cache always readies the compiler, which takes as long as importing Numba.
        # Only code that calls its allocator, as a plug-in's `njit` helper may, needs that.
        if re.search(rb"\0NRT_\w+\0", content):
            context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        file = self.file(signature, result.target_context)
        # A large global array is compiled in by its address, which holds only in this process.
        if file and not result.library.has_dynamic_globals:
            cache.write(file, serialize.dumps(result._reduce()))

    def file(self, signature: Any, context: Any) -> Path | None:
        if self.key is None or (folder := _cache_folder()) is None:
            return None
        settings = sorted(item for item in os.environ.items() if item[0] in _COMPILER_SETTINGS)
        versions = sys.version, numba.__version__, np.__version__, context.codegen().magic_tuple()
        return cache.file_for(folder, f"{self.key} {signature} {versions} {settings}")


_COMPILER_SETTINGS = {"NUMBA_BOUNDSCHECK", "NUMBA_OPT", "NUMBA_DISABLE_INTEL_SVML"}


@functools.cache
def _cache_folder() -> Path | None:
    """NUMBA_CACHE_DIR, `__pycache__` or the user's cache: the first that can be written."""
    try:
        return Path(caching.FunctionCache(keep_on_disk).cache_path)
    except RuntimeError:
        return None


class Slot(NamedTuple):
    """An array or a number in a packed state. `parts.Packed` says how it is laid out."""

    dtype: np.dtype[Any]
    dimensions: int = 0
    order: str = ""  # "C", "F" or "A" (any strides) for an array, and nothing for a number
    writeable: bool = False
    lane_axes: tuple[int, ...] = ()


def _words(layout: Any) -> int:
    if isinstance(layout, Slot):
        return 1 + 2 * layout.dimensions
    return sum(map(_words, layout[1:]))


def _numba_type(layout: Any) -> Any:
    """Of a Slot, or of a tuple's layout: its class and then the layout of each member.

    A plain number in place of a layout stands for so many words that are skipped.
    """
    if isinstance(layout, int):
        return types.Tuple(())
    if not isinstance(layout, Slot):
        return types.BaseTuple.from_types([_numba_type(part) for part in layout[1:]], layout[0])
    element = numba.from_dtype(layout.dtype)
    if not layout.order:
        return element
    return types.Array(element, layout.dimensions, layout.order, readonly=not layout.writeable)


def _unpacker(layout: Any, alone: bool) -> Any:
    """An intrinsic from the address of a packed state to a part's `state`, `lo` and `hi`.

    Passing a state as arguments would copy hundreds of words in every call between kernels.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def read() -> Any:
            word = builder.load(builder.gep(start, [_WORD(next(places))]))
            # Told that a word never changes, LLVM loads it only where it is used.
            word.set_metadata("invariant.load", builder.module.add_metadata([]))
            return word

        def build(layout: Any) -> Any:
            kind = _numba_type(layout)
            if isinstance(layout, int):
                list(itertools.islice(places, layout))
                return context.make_tuple(builder, kind, [])
            if not isinstance(layout, Slot):
                return context.make_tuple(builder, kind, [build(part) for part in layout[1:]])
            if not layout.order:
                held = cgutils.alloca_once_value(builder, read())
                pointer = builder.bitcast(held, context.get_data_type(kind).as_pointer())
                return context.unpack_value(builder, kind, pointer)
            array = context.make_array(kind)(context, builder)
            data = builder.inttoptr(read(), array.data.type)
            shape = [read() for _ in range(layout.dimensions)]
            for axis in layout.lane_axes:
                shape[axis] = builder.zext(lanes, _WORD)
            strides, size = [read() for _ in range(layout.dimensions)], layout.dtype.itemsize
            context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
            )
            return array._getvalue()

        start, places = builder.inttoptr(values[0], _WORD.as_pointer()), itertools.count()
        zero, lanes = cgutils.int32_t(0), builder.trunc(read(), cgutils.int32_t)
        lanes = cgutils.int32_t(1) if alone else lanes
        return context.make_tuple(builder, signature.return_type, [build(layout), zero, lanes])

    @intrinsic  # type: ignore[untyped-decorator]
    def unpack(_: Any, address: Any) -> Any:
        return types.Tuple([_numba_type(layout), types.uint32, types.uint32])(types.int64), generate

    return unpack


_WORD = ir.IntType(64)
_TURNS_UNHEEDED = 1 << 16
PART_SIGNATURE = types.int64(*[types.int64] * 4)


def part_compiler(layout: Any, names: Collection[str], alone: bool) -> type:
    """Compiles a function of (state, lo, hi, t) to be called with (address, anything, anything, t).

    A wrapper that unpacked the state and called the function would take half as long again.
    For the same reason, the state's fields are left empty unless they are among `names`.
    If `alone`, the compiler is told that there is one lane.
    """
    kind, *members = layout
    fields = zip(kind._fields, members, strict=True)
    used = kind, *(part if name in names else _words(part) for name, part in fields)
    unpacker = _unpacker(used, alone)

    class Unpacking(compiler.Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            code = compiler.run_frontend(function)
            entry = code.blocks[min(code.blocks)]
            place, arguments = entry.loc, entry.body[:3]
            address, unpack, whole = (entry.scope.make_temp(place) for _ in range(3))
            entry.body[:0] = [
                steps.Assign(arguments[0].value, address, place),
                steps.Assign(steps.Global("unpack", unpacker, place), unpack, place),
                steps.Assign(steps.Expr.call(unpack, [address], (), place), whole, place),
            ]
            for i, argument in enumerate(arguments):
                argument.value = steps.Expr.static_getitem(whole, i, None, place)
            code._definitions = ir_utils.build_definitions(code.blocks)
            self.state.bc = bytecode.ByteCode(code.func_id)
            return self.compile_ir(code)

    return Unpacking


class Interruptible(compiler.Compiler):  # type: ignore[misc]
    """Compiles a plug-in's function so that Ctrl-C can end its `while` loops.

    `for` loops end by themselves, and are left free to vectorise.
    """

    def compile_extra(self, function: Any) -> Any:
        code = compiler.run_frontend(function)
        for header in analysis.compute_cfg_from_blocks(code.blocks).loops():
            block = code.blocks[header]
            if not any(block.find_exprs("iternext")):
                place = block.loc
                heed, nothing = (block.scope.make_temp(place) for _ in range(2))
                block.body[-1:-1] = [
                    steps.Assign(steps.Global("heed", _heed_interruptions, place), heed, place),
                    steps.Assign(steps.Expr.call(heed, [], (), place), nothing, place),
                ]
        code._definitions = ir_utils.build_definitions(code.blocks)
        self.state.bc = bytecode.ByteCode(code.func_id)
        return self.compile_ir(code)


def _visit_python() -> None:
    """Python raises a pending KeyboardInterrupt whenever it runs any code, even this."""


@intrinsic  # type: ignore[untyped-decorator]
def _heed_interruptions(_: Any) -> Any:
    """Visit Python once in every `_TURNS_UNHEEDED` times that a call comes by here."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counter = cgutils.alloca_once(builder, _WORD)
        with builder.goto_entry_block():
            builder.store(_WORD(0), counter)
        turns = builder.add(builder.load(counter), _WORD(1))
        builder.store(turns, counter)
        due = cgutils.is_null(builder, builder.urem(turns, _WORD(_TURNS_UNHEEDED)))
        with cgutils.if_unlikely(builder, due):
            python = context.get_python_api(builder)
            lock = python.gil_ensure()
            visit = python.unserialize(python.serialize_object(_visit_python))
            result = python.call_function_objargs(visit, [])
            python.decref(visit)
            python.decref(result)
            python.gil_release(lock)
            with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
                context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return numba.void(), generate


def entry_points(dispatcher: Any) -> tuple[Callable[..., int], int]:
    """Compile or load a part. Returns its function for Python, and its address for `call`."""
    function = dispatcher.compile(PART_SIGNATURE)
    result = dispatcher.overloads[PART_SIGNATURE.args]
    return function, result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@intrinsic  # type: ignore[untyped-decorator]
def call(_: Any, link: Any, t: Any) -> Any:
    """Call a part, given the address of two words: that of its code, and that of its state.

    Its exceptions reach Python. Numba's first-class functions would need a wrapper compiled for
    each part, and can't be kept in an array.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.inttoptr(values[0], _WORD.as_pointer())
        code, state = (builder.load(builder.gep(words, [_WORD(place)])) for place in (0, 1))
        convention, kinds = context.call_conv, (types.int64, PART_SIGNATURE.args)
        arguments = [state, _WORD(0), _WORD(0), values[1]]
        function = builder.inttoptr(code, convention.get_function_type(*kinds).as_pointer())
        status, result = convention.call_function(builder, function, *kinds, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """LLVM's hint, which Numba doesn't offer. Large graphs wait for memory without it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        parts = zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True)
        place = [context.cast(builder, value, kind, numba.intp) for value, kind in parts]
        held = context.make_array(array)(context, builder, values[0])
        pointer = cgutils.get_item_pointer(context, builder, array, held, place)
        read, locality, data = map(cgutils.int32_t, (0, 2, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(pointer, cgutils.voidptr_t), read, locality, data])

    return numba.void(array, index), generate


@intrinsic  # type: ignore[untyped-decorator]
def select(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """Unless told that the processor can't predict it, LLVM may turn this into a branch."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return yes(condition, yes, yes), generate


@intrinsic  # type: ignore[untyped-decorator]
def higher(_: Any, a: Any, b: Any) -> Any:
    """LLVM reorders a running maximum only if told that NaNs and the sign of 0 don't matter."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = "nnan", "nsz"
        return builder.select(builder.fcmp_ordered(">", *values, flags=flags), *values, flags=flags)

    return types.float64(types.float64, types.float64), generate


_FOUR = ir.VectorType(ir.DoubleType(), 4)


@contextlib.contextmanager
def _in_fours(context: Any, builder: Any, kinds: Any, values: Any) -> Iterator[list[Any]]:
    """A loop over two arrays, which gives a pointer to the next four elements of each."""
    arrays = [context.make_array(kinds[i])(context, builder, values[i]) for i in (0, 1)]
    with cgutils.for_range(builder, builder.lshr(arrays[0].nitems, _WORD(2))) as loop:
        starts = (builder.bitcast(array.data, _FOUR.as_pointer()) for array in arrays)
        yield [builder.gep(start, [loop.index]) for start in starts]
        last = builder.block
    # Rows are mostly short, and an unrolled loop would spend longer on getting started.
    hints = ir.MDValue(builder.module, [], str(len(builder.module.metadata)))
    hints.operands = hints, builder.module.add_metadata(["llvm.loop.unroll.disable"])
    last.terminator.set_metadata("llvm.loop", hints)


@intrinsic  # type: ignore[untyped-decorator]
def four_sums(_: Any, a: Any, b: Any) -> Any:
    """Σ a·b as four interleaved sums in one vector, which the compiler doesn't find for itself."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = cgutils.alloca_once_value(builder, _FOUR(None))
        with _in_fours(context, builder, signature.args, values) as pointers:
            product = builder.fmul(*(builder.load(pointer, align=8) for pointer in pointers))
            builder.store(builder.fadd(builder.load(sums), product), sums)
        four, places = builder.load(sums), ir.VectorType(cgutils.int32_t, 2)
        halves = (builder.shuffle_vector(four, four, places([i, i + 1])) for i in (0, 2))
        two = builder.fadd(*halves)
        return builder.fadd(*(builder.extract_element(two, cgutils.int32_t(i)) for i in (0, 1)))

    return a.dtype(a, b), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(_: Any, a: Any, b: Any, factor: Any) -> Any:
    """a += factor·b in vectors. On short rows, the compiler's own spend their time on checks."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        factors = _FOUR(None)
        for i in range(4):
            factors = builder.insert_element(factors, values[2], cgutils.int32_t(i))
        with _in_fours(context, builder, signature.args, values) as pointers:
            x, y = (builder.load(pointer, align=8) for pointer in pointers)
            builder.store(builder.fadd(x, builder.fmul(factors, y)), pointers[0], align=8)

    return numba.void(a, b, types.float64), generate


# What to say, by a pattern in Numba's message, which runs to dozens of lines.
_REASONS = {
    r"opcode \(IMPORT_NAME\)": "hooks can't import. Move that to the top of the file.",
    r"Untyped global name '(\w+)'|variable '(\w+)' in globals": "hooks can't use {}. From outside "
    "they can use numbers, tuples, arrays, `math`, and plain functions called by a bare name.",
    r"setitem\(readonly": "hooks can change only the arrays in the state.",
    r"\A(?:Failed in.*\n)*Only accept returning": "it must return a number, and not an array.",
    r"NRT|Only accept returning": "hooks can't create arrays or lists, as whole-array expressions "
    "and methods do. Loop over the elements, and make any room that you need in start().",
}


def reason(error: Exception) -> str:
    """Why Numba won't compile a hook, in a line."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    for pattern, plain in _REASONS.items():
        if match := re.search(pattern, text):
            return plain.format(*filter(None, match.groups()))
    if match := re.search(r">>> (.*)", text):
        return f"Numba has no {match[1][:160]}."
    rows = (row.strip() for row in text.splitlines() if not row.startswith("Failed in"))
    return re.sub(r"(\w+)\(array\(.*", r"\1", next(filter(None, rows), repr(error)))[:200]


def failing_line(error: Exception, file: str) -> int | None:
    """The line of `file` that Numba's message points at."""
    match = re.search(rf"{re.escape(file)} \((\d+)\)", str(error))
    return int(match[1]) if match else None
