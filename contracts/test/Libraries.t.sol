// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Bitmap} from "../src/libraries/Bitmap.sol";
import {Median} from "../src/libraries/Median.sol";
import {Shamir} from "../src/libraries/Shamir.sol";
import {Sketch} from "../src/libraries/Sketch.sol";
import {Dealer} from "./support/Dealer.sol";
import {vm} from "./support/Vm.sol";

contract LibrariesTest {
    using Bitmap for uint256;

    function testFuzz_ADrawIsASubsetOfTheRightSize(uint128 members, uint8 size, bytes32 seed) public pure {
        uint256 set = members;
        uint256 drawn = set.draw(size, seed);
        vm.assertTrue(set.covers(drawn));
        vm.assertEq(drawn.count(), size < set.count() ? size : set.count());
    }

    function test_ADrawFavoursNobody() public pure {
        uint256[5] memory counts;
        for (uint256 seed = 0; seed < 1000; ++seed) {
            uint256[] memory drawn = Bitmap.draw(0x1f, 2, bytes32(seed)).list();
            ++counts[drawn[0]];
            ++counts[drawn[1]];
        }
        for (uint256 i = 0; i < 5; ++i) {
            vm.assertTrue(counts[i] > 350 && counts[i] < 450);
        }
    }

    function testFuzz_MedianSortsAndLosesNothing(uint8 size, bytes32 seed) public pure {
        int256[] memory values = new int256[](size % 128 + 1);
        int256 cubes = 0;
        for (uint256 i = 0; i < values.length; ++i) {
            values[i] = int8(uint8(keccak256(abi.encode(seed, i))[0]));
            cubes += values[i] ** 3;
        }
        int256 median = Median.median(values);
        for (uint256 i = 0; i < values.length; ++i) {
            vm.assertTrue(i == 0 || values[i - 1] <= values[i]);
            vm.assertTrue(2 * i < values.length ? values[i] <= median : values[i] >= median);
            cubes -= values[i] ** 3;
        }
        vm.assertEq(cubes, 0);
    }

    function testFuzz_AnyHoldersOpenTheSecret(uint16 members, uint8 size, int40 secret, bool wide)
        public
        view
    {
        uint256 modulus = wide ? 2 ** 64 - 59 : Sketch.MODULUS;
        uint256[] memory holders = Bitmap.list(members % 0x7fff + 1);
        uint256 threshold = size % holders.length + 1;
        int256[] memory secrets = new int256[](2);
        secrets[1] = secret;
        bytes[] memory dealt = Dealer.deal(secrets, 15, threshold, modulus);
        bytes[] memory shares = new bytes[](holders.length);
        for (uint256 i = 0; i < holders.length; ++i) {
            shares[i] = dealt[holders[i]];
        }
        (uint256[] memory opened,) = this.open(Shamir.quorumOf(holders, threshold, modulus), shares);
        vm.assertEq(Shamir.centre(opened[1], modulus), secret);
    }

    /// @dev External, as shares come in calldata.
    function open(Shamir.Quorum memory quorum, bytes[] calldata shares)
        external
        pure
        returns (uint256[] memory, bool)
    {
        return Shamir.open(quorum, shares);
    }
}
