"""What users of transformers, peft and accelerate write. Nothing here knows of Foothill."""

import copy
import unittest

import torch
from accelerate import Accelerator
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM, LlamaConfig, Trainer, TrainingArguments

TOKENS = torch.randint(0, 64, (16, 12), generator=torch.Generator().manual_seed(0))
DATA = [{"input_ids": row, "labels": row} for row in TOKENS]


def tiny_llama(**options):
    torch.manual_seed(0)
    sizes = dict(vocab_size=64, hidden_size=32, intermediate_size=64, num_hidden_layers=2)
    config = LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2, **options)
    return AutoModelForCausalLM.from_config(config)


def with_lora(model):
    return get_peft_model(model, LoraConfig(r=4, target_modules="all-linear", lora_dropout=0.1))


def train(model, folder, resume=None, **options):
    arguments = TrainingArguments(
        folder,
        max_steps=8,
        save_steps=4,
        logging_steps=1,
        learning_rate=1e-2,
        per_device_train_batch_size=8,
        disable_tqdm=True,
        report_to="none",
        **options,
    )
    trainer = Trainer(model, arguments, train_dataset=DATA)
    trainer.train(resume_from_checkpoint=resume)
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def same(got, want):
    torch.testing.assert_close(got, want, rtol=0, atol=0, check_device=False)


class Training(unittest.TestCase):
    def check(self, make, dtype, **options):
        """It learns in `dtype`, and a run resumed halfway draws the same dropout to the end."""
        whole, resumed, seen = make(), make(), set()
        head = whole.get_output_embeddings()
        head.register_forward_hook(lambda _, x, y: seen.add((y.device.type, y.dtype)))
        losses = train(whole, self.id(), **options)
        train(resumed, f"{self.id()}.resumed", f"{self.id()}/checkpoint-4", **options)
        assert seen == {("npu", dtype)} and losses[-1] < losses[0] - 0.05, (seen, losses)
        same(resumed.state_dict(), whole.state_dict())
        return whole

    def test_float32(self):
        self.check(lambda: tiny_llama(attention_dropout=0.1), torch.float32)

    def test_float16(self):
        self.check(lambda: tiny_llama(attention_dropout=0.1), torch.float16, fp16=True)

    def test_bfloat16(self):
        options = {"bf16": True, "gradient_checkpointing": True}
        self.check(lambda: tiny_llama(attention_dropout=0.1), torch.bfloat16, **options)

    def test_lora(self):
        trained = self.check(lambda: with_lora(tiny_llama()), torch.float32).eval()
        loaded = PeftModel.from_pretrained(tiny_llama().npu(), f"{self.id()}/checkpoint-8").eval()
        same(loaded(TOKENS.npu()).logits, trained(TOKENS.npu()).logits)

    def test_the_fused_optimizer_follows_torchs(self):
        # The Trainer drops the gradient tensors, of which torch_npu's optimizer knows nothing.
        with self.assertWarnsRegex(Warning, "not the tensors of the first step"):
            fused = train(tiny_llama(), self.id(), optim="adamw_torch_npu_fused")
        plain = train(tiny_llama(), self.id(), optim="adamw_torch")
        torch.testing.assert_close(fused, plain, rtol=1e-4, atol=0)


class Placing(unittest.TestCase):
    def test_accelerate_steps_as_the_cpu_does(self):
        accelerator, on_cpu = Accelerator(), tiny_llama()
        model = copy.deepcopy(on_cpu)
        optimizers = [torch.optim.SGD(each.parameters(), lr=0.1) for each in (model, on_cpu)]
        loader = torch.utils.data.DataLoader(DATA, batch_size=16)
        model, optimizers[0], loader = accelerator.prepare(model, optimizers[0], loader)
        accelerator.backward(model(**next(iter(loader))).loss)
        on_cpu(TOKENS, labels=TOKENS).loss.backward()
        for optimizer in optimizers:
            optimizer.step()
        accelerator.save_state("state")
        accelerator.load_state("state")
        assert model.device.type == "npu"
        torch.testing.assert_close(model.state_dict(), on_cpu.state_dict(), check_device=False)

    def generate(self, **options):
        """Returns the devices of a model that is placed automatically."""
        on_cpu, prompt = tiny_llama(), TOKENS[:1, :4]
        on_cpu.save_pretrained("tiny")
        model = AutoModelForCausalLM.from_pretrained("tiny", device_map="auto", **options)
        got = model.generate(prompt.to(model.device), max_new_tokens=8)
        same(got, on_cpu.generate(prompt, max_new_tokens=8))
        return {str(parameter.device) for parameter in model.parameters()}

    def test_device_map_auto_picks_the_npu(self):
        assert self.generate() <= {"npu:0", "npu:1"}

    def test_device_map_auto_spreads_a_model_that_one_npu_cannot_hold(self):
        assert self.generate(max_memory={0: "70KB", 1: "1MB"}) == {"npu:0", "npu:1"}


if __name__ == "__main__":
    unittest.main()
