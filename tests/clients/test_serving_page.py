"""The commands of docs/serving.md, from quantizing to stopping the server, on a tiny model."""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
import tiny
import tokenizers
import transformers

ROOT = Path(__file__).parents[2]


def save_chat_model(folder):
    model = tiny.language_model("llama")
    model.config.max_position_embeddings = 1024
    model.save_pretrained(folder)
    words = {f"w{i}": i for i in range(tiny.VOCABULARY)}
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "w0")),
        chat_template="{{ messages[0].content }}",
    ).save_pretrained(folder)


@pytest.mark.exhaustive
def test_the_server_answers(tmp_path):
    save_chat_model(tmp_path / "model")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    steps = re.search(r"^## 2\..*?^## \D", (ROOT / "docs/serving.md").read_text(), re.M | re.S)[0]
    script = "".join(re.findall(r"```sh\n(.*?)```", steps, re.S))
    environment = {name: value for name, value in os.environ.items() if name != "FOOTHILL_NPU"}
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment |= {"MODEL": "model", "PATH": path}
    printed = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=environment)
    (choice,) = json.loads(printed.removeprefix(b"ready\n"))["choices"]
    assert re.fullmatch(r"( ?w\d+)+", choice["message"]["content"])
