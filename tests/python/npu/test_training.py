"""transformers, peft and accelerate on tiny models. Each caches what devices it has found, so they
run in fresh interpreters."""

from npu.launching import SCRIPTS, STAND_IN, TORCHRUN, TWO_RANKS, launch, launch_on_loopback


def test_hugging_face_libraries_on_one_rank(tmp_path):
    script = SCRIPTS / "hugging_face.py"
    output = launch(*STAND_IN, "--strict", "--devices=2", script, folder=tmp_path)
    assert "Ran 8 tests" in output


def test_the_trainer_on_two_ranks(tmp_path):
    script = SCRIPTS / "hugging_face.py", "Training.test_bfloat16"
    command = *STAND_IN, "--strict", "--devices=2", *TORCHRUN, *TWO_RANKS, *script
    output = launch_on_loopback(*command, folder=tmp_path)
    assert output.count("Ran 1 test") == 2
