// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

/// @notice Sets of roster positions, one bit each.
library Bitmap {
    function only(uint256 position) internal pure returns (uint256) {
        // forge-lint: disable-next-line(incorrect-shift) the constant is what is shifted
        return 1 << position;
    }

    function firstOf(uint256 size) internal pure returns (uint256) {
        return only(size) - 1;
    }

    function has(uint256 set, uint256 position) internal pure returns (bool) {
        return (set >> position) & 1 == 1;
    }

    function covers(uint256 set, uint256 subset) internal pure returns (bool) {
        return subset & ~set == 0;
    }

    function count(uint256 set) internal pure returns (uint256 size) {
        unchecked {
            for (; set != 0; set &= set - 1) {
                ++size;
            }
        }
    }

    /// @notice The set's positions, in rising order.
    function list(uint256 set) internal pure returns (uint256[] memory positions) {
        positions = new uint256[](count(set));
        uint256 found = 0;
        unchecked {
            for (uint256 position = 0; found < positions.length; ++position) {
                if (has(set, position)) positions[found++] = position;
            }
        }
    }

    /// @notice `size` members of the set, or all if it has fewer, drawn by a partial Fisher-Yates shuffle.
    function draw(uint256 set, uint256 size, bytes32 seed) internal pure returns (uint256 drawn) {
        uint256[] memory pool = list(set);
        if (pool.length <= size) return set;
        for (uint256 left = pool.length; left > pool.length - size; --left) {
            uint256 pick = uint256(keccak256(abi.encode(seed, left))) % left;
            drawn |= only(pool[pick]);
            pool[pick] = pool[left - 1];
        }
    }
}
