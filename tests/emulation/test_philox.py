"""The generator is Philox4x32-10: on this device, in the GPU flavour, and in the tests' own reference."""

import emulated
import pytest
from probe import philox_in_every_lane
from reference import dynamics

# Counter, key and result, as published with the Random123 library.
KNOWN_ANSWERS = [
    ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


@pytest.mark.parametrize(("counter", "key", "expected"), KNOWN_ANSWERS, ids=["zeros", "ones", "pi"])
def test_philox_gives_its_known_answers(counter, key, expected, device):
    lanes = philox_in_every_lane(counter, key, device)
    assert lanes == [expected] * len(lanes)
    with emulated.gpu():
        assert philox_in_every_lane(counter, key, "cuda") == [expected]
    assert list(dynamics.philox(counter, key)) == expected
