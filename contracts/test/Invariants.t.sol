// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Handler} from "./support/Handler.sol";
import {vm} from "./support/Vm.sol";

contract InvariantsTest {
    struct FuzzSelector {
        address addr;
        bytes4[] selectors;
    }

    Handler handler;

    function setUp() public {
        handler = new Handler();
    }

    function invariant_TheBalanceCoversRewardsAndPools() public view {
        (uint256 balance, uint256 liabilities,) = handler.books();
        vm.assertEq(balance, liabilities);
    }

    function invariant_NobodyIsPaidTwice() public view {
        (, uint256 liabilities, uint256 paid) = handler.books();
        vm.assertEq(paid + liabilities, handler.funded());
        vm.assertTrue(!handler.paidTwice());
    }

    function invariant_APhaseNeverGoesBack() public view {
        vm.assertTrue(!handler.wentBack());
    }

    /// @dev The sequence got through rounds, and the recipients that revert have blocked no one.
    function afterInvariant() public {
        vm.assertGe(handler.judgments(), 3);
        handler.windUp();
        (,, uint256 paid) = handler.books();
        vm.assertEq(paid, handler.funded());
    }

    function targetContracts() public view returns (address[] memory targets) {
        targets = new address[](1);
        targets[0] = address(handler);
    }

    function targetSelectors() public view returns (FuzzSelector[] memory targets) {
        bytes4[] memory selectors = new bytes4[](8);
        for (uint256 i = 0; i < 5; ++i) {
            selectors[i] = Handler.step.selector;
        }
        (selectors[5], selectors[6], selectors[7]) =
        (Handler.steer.selector, Handler.meddle.selector, Handler.claim.selector);
        targets = new FuzzSelector[](1);
        targets[0] = FuzzSelector({addr: address(handler), selectors: selectors});
    }
}
