// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

library Dealer {
    /// @return shares One for each holder, on polynomials whose other coefficients depend on the secrets.
    function deal(int256[] memory secrets, uint256 holders, uint256 threshold, uint256 modulus)
        internal
        pure
        returns (bytes[] memory shares)
    {
        uint256 seed = uint256(keccak256(abi.encode(secrets))) >> 128;
        shares = new bytes[](holders);
        for (uint256 x = 1; x <= holders; ++x) {
            uint256 blind = 0;
            for (uint256 power = 1; power < threshold; ++power) {
                blind = (blind + seed + power) * x % modulus;
            }
            for (uint256 row = 0; row < secrets.length; ++row) {
                uint256 word = (toField(secrets[row], modulus) + blind * (row + 1)) % modulus;
                shares[x - 1] = abi.encodePacked(shares[x - 1], uint64(word));
            }
        }
    }

    function toField(int256 value, uint256 modulus) internal pure returns (uint256) {
        return uint256(value % int256(modulus) + int256(modulus)) % modulus;
    }
}
