"""Rounds that not everybody takes part in."""

from support import rounds
from support.rounds import KnownTrainer, playing

from fedseal.contracts.types import Phase
from fedseal.node.roles.validator import Validator


class StillTraining(KnownTrainer):
    def duty(self, run, now):
        return None


class Silent(Validator):
    def duty(self, run, now):
        return None


def test_the_deadline_closes_a_killed_trainers_round_on_an_idle_chain(tmp_path):
    sites = ["a", "b", "c", "killed"]
    castings = rounds.known(sites, killed=playing(trainer=StillTraining))
    with rounds.federation(tmp_path, sites, castings, training={"rounds": 1}) as simulation:
        run = rounds.wait_for(simulation, lambda run: run.latest and len(run.latest.submitted) == 3)
        simulation.processes.kill("killed")
        assert run.phase is Phase.TRAIN
        # No block is mined from here until a validator sees that the time is up.
        rounds.move_clock_to(simulation, run.latest.deadline - 2)
        ended = rounds.wait_for_end(simulation).rounds[1]

        assert ended.closed_at > ended.deadline
        assert run.trainer_names(ended.unanswered) == ["killed"]
        assert run.standings[simulation.identities["killed"].account].strikes == 1
        rounds.assert_model_is_mean_of(simulation, 1, sites[:3])


def test_one_silent_validator_of_three_does_not_stop_the_run(tmp_path):
    # It is first in the queue for round 1's shared steps.
    sites = ["a", "b", "silent"]
    castings = rounds.known(sites, silent=playing(validator=Silent))
    tables = {"training": {"rounds": 2}, "deadlines": {"grace": 1}}
    with rounds.federation(tmp_path, sites, castings, **tables) as simulation:
        for number, ended in rounds.wait_for_end(simulation).rounds.items():
            assert ended.checks.keys() == ended.votes.keys() == {0, 1}
            rounds.assert_model_is_mean_of(simulation, number, sites)
        assert len(simulation.run.rounds) == 2


def test_each_round_samples_a_fraction_and_every_validator_votes_for_the_same_bytes(tmp_path):
    sites = list("abcdefgh")
    tables = {"training": {"rounds": 6, "fraction": 0.5}, "roster": {"validators": sites[:3], "threshold": 3}}
    with rounds.federation(tmp_path, sites, rounds.known(sites), **tables) as simulation:
        run = rounds.wait_for_end(simulation)
        for number, ended in run.rounds.items():
            assert len(ended.sampled) == 4 and ended.submitted.keys() == ended.sampled
            assert ended.votes == dict.fromkeys(range(3), ended.model)
            rounds.assert_model_is_mean_of(simulation, number, run.trainer_names(ended.sampled))
        # Six equal draws have a chance of 70^-5.
        assert len({ended.sampled for ended in run.rounds.values()}) > 1
