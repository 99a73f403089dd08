// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

/// @dev Norms and bounds are fixed-point numbers with this unit.
uint256 constant NORM_ONE = 2 ** 32;
/// @dev Every bound fits a float64 exactly, so that nodes and contracts derive the same scale from it.
uint256 constant MAX_BOUND = 2 ** 52;
/// @dev The unit of learning rates, their decay and the validators' share of a pool.
uint256 constant RATE_ONE = 1e12;
/// @dev A validator's check of this many updates fits one transaction.
uint256 constant MAX_TRAINERS = 128;
uint256 constant MAX_VALIDATORS = 15;
uint256 constant MAX_AUDITORS = 32;
/// @dev Keeps every sample-weighted sum of SHAP values inside its field.
uint256 constant MAX_SAMPLES = 2 ** 24;

/// @notice Who takes part in a run. It never changes. Sets of trainers or validators are bitmaps over
/// these positions, and the validator at position i holds the Shamir share at x = i + 1.
struct Roster {
    address[] trainers;
    uint32[] samples;
    address[] validators;
    address[] auditors;
}

/// @notice What a site consents to, together with the roster. It never changes.
struct Terms {
    // The payload with the sealed run keys and, under that key, the model's code and the schema.
    bytes32 manifest;
    bytes32 initialModel;
    // Trainers without whom no sum is opened.
    uint256 requiredTrainers;
    uint64 modelSize;
    uint64 updateSize;
    // Zero unless the run opens with round 0, which sums the sites' scaling statistics.
    uint64 statisticsSize;
    uint64 statisticsBound;
    uint64 firstBound;
    uint64 boundFloor;
    uint64 learningRateDecay;
    uint64 validatorShare;
    uint8 threshold;
    uint8 minContributors;
    uint8 sampleSize;
    uint8 strikeLimit;
    uint16 suspensionRounds;
    // Whether checks carry a 65th row: the update's product with the reference set's direction.
    bool directed;
    bool maskedExplanations;
    bool weightedExplanations;
    uint32 minPooledRows;
    uint32 explanationBudget;
}

/// @notice What the admin may change between rounds, with no new consent.
struct Settings {
    uint32 rounds;
    uint32 epochs;
    uint64 learningRate;
    // How long trainers have, for a round or an explanation.
    uint32 trainSeconds;
    // How long the other validators have once the threshold has answered.
    uint32 graceSeconds;
}

/// @notice The contracts that make up one federation, beside `Federation` itself.
struct Parts {
    address payloads;
    address rounds;
    address checks;
    address rewards;
    address explanations;
}

error Unauthorized(address caller);
error WrongRound(uint32 given, uint32 current);
error WrongSize(uint256 given, uint256 expected);
error AlreadyAnswered(address member);
error DeadlinePassed(uint256 time, uint256 deadline);
error StillAwaited(uint256 members, uint256 deadline);
error PayloadNotPosted(bytes32 digest, uint256 size);
error SharesDiffer(uint256 validator);
