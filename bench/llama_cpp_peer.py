"""A Llama model in llama.cpp, with its weights in Q8_0."""

from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
from transformers import AutoModelForCausalLM


def write_gguf(name: str, path: Path) -> None:
    """Leaves the tokenizer out, since the benchmark feeds token ids."""
    model: Any = AutoModelForCausalLM.from_pretrained(name)
    config = model.config
    head = config.hidden_size // config.num_attention_heads
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    q8_0 = gguf.GGMLQuantizationType.Q8_0
    for key, parameter in model.named_parameters():  # A tied head is listed once.
        w = parameter.detach().float().numpy()
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbours, where transformers rotates the halves of a head.
            w = w.reshape(-1, 2, head // 2, w.shape[1]).swapaxes(1, 2).reshape(w.shape)
        theirs = names.get_name(key, try_suffixes=[".weight"])
        if w.ndim == 2:
            writer.add_tensor(theirs, gguf.quantize(w, q8_0), raw_dtype=q8_0)
        else:
            writer.add_tensor(theirs, w)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class LlamaCpp:
    def __init__(self, path: Path, threads: int, flash_attention: bool) -> None:
        self.model = llama_cpp.Llama(
            str(path),
            n_ctx=1024,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=flash_attention,
            verbose=False,
        )

    def generate(self, prompt: list[int], count: int) -> list[int]:
        """Takes the likeliest token each time, with no more work than that needs."""
        model, tokens = self.model, list(prompt)
        model.reset()
        for _ in range(count):
            model.eval(tokens[model.n_tokens :])
            logits = llama_cpp.llama_get_logits_ith(model.ctx, -1)
            tokens.append(int(np.ctypeslib.as_array(logits, (model.n_vocab(),)).argmax()))
        return tokens[len(prompt) :]
