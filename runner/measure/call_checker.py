"""Compares the whole outputs of timed calls with expected outputs, and keeps the tally."""

from runner.backends.base import Algorithm
from runner.devices.elements import dtype_of
from runner.measure.call_tally import DESCRIBED_CALLS, CallTally, WrongCall
from runner.measure.matrix import Comparison, Difference, PendingDifferences
from runner.measure.prepared_case import PreparedCase
from runner.measure.slack import slack_between_calls
from runner.measure.wrong_result import element_name
from runner.model.precision import TYPES


class CallChecker:
    """One case's expected outputs, of which there is one for each copy of its inputs.

    Its methods take a range of outputs, and the set of inputs that they were computed from.
    Output j comes from copy ``j % copies`` of that set. So a range either starts at a multiple of
    ``copies``, or ends by the next one.
    """

    def __init__(self, prepared: PreparedCase, must_repeat: bool) -> None:
        self._prepared, self._device = prepared, prepared.context.device
        self._copies = prepared.rotation.copies
        self._start = prepared.context.arena.address("expected") + prepared.rotation.expected_offset
        self._slack = slack_between_calls(prepared.case, must_repeat, 2.0**prepared.d_exponent)
        output = prepared.operands["d"]
        #: A complex element is compared as two real entries.
        self._entry_type = TYPES[output.type].part or output.type
        self._entries_per_element = 2 if TYPES[output.type].part else 1
        self._layout = output.layout
        self.tally = CallTally()

    def expected_address(self, output: int, input_set: int = 0) -> int:
        """Return the address of the expected output that an output is compared with."""
        inputs = input_set * self._copies + output % self._copies
        return self._start + inputs * self._prepared.output_bytes

    def writing_expected(self, copy: int) -> PreparedCase:
        """Return the case from that copy of the inputs on, with the expected outputs as D."""
        return self._prepared.moved(copy, self.expected_address(copy))

    def compute_expected(self, algorithm: Algorithm, copies: range) -> None:
        """Queue the plain calls that make the expected outputs of these copies of the inputs."""
        expected = self.writing_expected(copies.start)
        expected.reset_output(len(copies))
        for launch in expected.launches(algorithm, len(copies)):
            launch()

    def expect(self, output: int, input_set: int) -> None:
        """Make an output the expected one of its copy of the inputs."""
        self._device.copy(
            self.expected_address(output, input_set),
            self._prepared.output_address(output),
            self._prepared.output_bytes,
        )

    def differences(self, outputs: range, input_set: int = 0) -> list[Difference]:
        """Return how these outputs differ from the expected ones, without counting them."""
        return self.start_comparison(outputs, input_set)()

    def start_comparison(self, outputs: range, input_set: int = 0) -> PendingDifferences:
        """Queue the comparison of these outputs with the expected ones, without waiting for it."""
        comparison = Comparison(
            address=self._prepared.output_address(outputs.start),
            count=len(outputs),
            expected_address=self.expected_address(outputs.start, input_set),
            expected_count=min(len(outputs), self._copies),
            stride_bytes=self._prepared.output_bytes,
            type=self._entry_type,
            entries=self._layout.span * self._entries_per_element,
            slack=self._slack,
        )
        pending = self._prepared.context.inspector.start_comparison(comparison)
        return lambda: [each._replace(output=outputs[each.output]) for each in pending()]

    def check(self, outputs: range, at_s: float, input_set: int = 0) -> list[int]:
        """Compare these outputs, add them to the tally, and return the wrong ones."""
        return self.count(outputs, self.differences(outputs, input_set), at_s, input_set)

    def count(
        self, outputs: range, differences: list[Difference], at_s: float, input_set: int = 0
    ) -> list[int]:
        """Add these outputs and their differences to the tally, and return the wrong ones."""
        tally, wrong_outputs = self.tally, []
        tally.checked += len(outputs)
        for difference in differences:
            if not difference.wrong:
                tally.varied += 1
                continue
            tally.wrong += 1
            wrong_outputs.append(difference.output)
            if len(tally.first_wrong) < DESCRIBED_CALLS:
                tally.first_wrong.append(self.described(difference, at_s, input_set))
        return wrong_outputs

    def described(self, difference: Difference, at_s: float, input_set: int = 0) -> WrongCall:
        """Return the first wrong element of an output that has one."""
        entry = difference.first_wrong
        assert entry is not None
        value, bits = self._read(self._prepared.output_address(difference.output), entry)
        expected_value, expected_bits = self._read(
            self.expected_address(difference.output, input_set), entry
        )
        return WrongCall(
            at_s, self._name(entry), value, expected_value, bits, expected_bits, difference.wrong
        )

    def _read(self, address: int, entry: int) -> tuple[float, str]:
        """Return the value and the bits of one entry of an output."""
        dtype = dtype_of(self._entry_type)
        size = dtype.itemsize
        data = self._device.read(address + entry * size, size)
        return float(data.view(dtype)[0]), f"0x{int(data.view(f'u{size}')[0]):0{2 * size}x}"

    def _name(self, entry: int) -> str:
        """Return an entry's name, such as ``D[3, 5]`` or ``D[3, 5].imag``."""
        element, half = divmod(entry, self._entries_per_element)
        place = self._layout.place_of(element)
        if place is None:
            return f"D's padding at offset {element}"
        if self._entries_per_element == 1:
            return element_name(place)
        return element_name(place, part=".imag" if half else ".real")
