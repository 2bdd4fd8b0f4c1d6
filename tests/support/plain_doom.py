"""Replaying a record on ViZDoom itself, with none of the project's code."""

import contextlib
import tempfile

import vizdoom


def replayed_return(episode, skill):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        game = vizdoom.DoomGame()
        game.load_config(f"{vizdoom.scenarios_path}/deadly_corridor.cfg")
        game.set_doom_skill(skill)
        game.set_window_visible(False)
        game.init()
        try:
            game.set_seed(int(episode.task))
            game.new_episode()
            changes = {step.tic_applied: step.effective_action or "" for step in episode.steps}
            held = ""
            for tic in range(episode.tics):
                held = changes.get(tic, held)
                game.make_action([button.name in held.split(" + ") for button in game.get_available_buttons()])
            assert game.is_episode_finished() == (episode.ending != "step_cap")
            return game.get_total_reward()
        finally:
            game.close()
