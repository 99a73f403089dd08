// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

library Median {
    /// @notice The median, rounded towards zero, or zero for no values. Sorts `values` in place.
    function median(int256[] memory values) internal pure returns (int256) {
        uint256 size = values.length;
        if (size == 0) return 0;
        // Shell sort with gaps 40, 13, 4 and 1. Trainers choose the order, and so a quicksort's worst case.
        for (uint256 gap = 40; gap > 0; gap /= 3) {
            _insertionSort(values, gap);
        }
        return (values[(size - 1) / 2] + values[size / 2]) / 2;
    }

    function _insertionSort(int256[] memory values, uint256 gap) private pure {
        unchecked {
            for (uint256 next = gap; next < values.length; ++next) {
                int256 value = values[next];
                uint256 slot = next;
                for (; slot >= gap && values[slot - gap] > value; slot -= gap) {
                    values[slot] = values[slot - gap];
                }
                values[slot] = value;
            }
        }
    }
}
