// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

library Median {
    /// @notice The median, rounded towards zero, or zero for no values. Sorts `values` in place.
    /// @dev Insertion sort: a roster is short, and a recursive sort runs out of stack on ordered input.
    function median(int256[] memory values) internal pure returns (int256) {
        uint256 size = values.length;
        if (size == 0) return 0;
        for (uint256 next = 1; next < size; ++next) {
            int256 value = values[next];
            uint256 slot = next;
            for (; slot > 0 && values[slot - 1] > value; --slot) {
                values[slot] = values[slot - 1];
            }
            values[slot] = value;
        }
        return (values[(size - 1) / 2] + values[size / 2]) / 2;
    }
}
