"""tiletune.accelerate on tiny models of transformers, against the same models without it."""

import tempfile
from unittest import mock

import tiletune
import torch
import transformers
from accelerated import DEVICE, Case, compiled_with_fusion, problems
from torch._dynamo.utils import counters
from torch.testing import assert_close
from transformers.masking_utils import create_causal_mask

SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_hidden_layers": 1}
# Weights this large make the attention sharp, so that a wrong mask shows.
SIZES |= {"vocab_size": 50, "initializer_range": 0.2}
CLOSE = {"rtol": 1e-3, "atol": 1e-3}


def built(name, kind=transformers.AutoModelForCausalLM, attention="sdpa", **options):
    config = transformers.AutoConfig.for_model(name, **SIZES | options)
    return kind.from_config(config, attn_implementation=attention).to(DEVICE).eval()


def llama(**options):
    return built("llama", num_key_value_heads=2, **options)


def attentions():
    """For each attention problem that has run, whether it is causal and whether it reads a mask."""
    texts = [plan.problem for plan in tiletune.plans() if "-num_heads_q" in plan.problem]
    return {("-causal true" in text, "-mask true" in text) for text in texts}


class Transformers(Case):
    def setUp(self):
        super().setUp()
        self.tokens = torch.randint(3, 50, (2, 9), device=DEVICE)
        self.whole = torch.ones_like(self.tokens)
        self.left_padded = (torch.arange(9) >= torch.tensor([[0], [4]])).to(self.tokens)

    def test_generation(self):
        plain, ours = self.pair(llama(num_hidden_layers=2))
        options = {"max_new_tokens": 4, "do_sample": False, "output_logits": True, "pad_token_id": 0}
        options |= {"return_dict_in_generate": True, "disable_compile": True}
        for cache in ("dynamic", "static"):
            for mask in (self.whole, self.left_padded):
                with self.subTest(cache=cache, padded=mask is self.left_padded), torch.inference_mode():
                    tiletune.clear_plans()
                    got, expected = (
                        each.generate(self.tokens, attention_mask=mask, cache_implementation=cache, **options)
                        for each in (ours, plain)
                    )
                    assert_close(got.logits, expected.logits, **CLOSE)
                    reads_mask = mask is self.left_padded
                    self.assertEqual(attentions(), {(True, reads_mask), (False, reads_mask)})
        self.assertEqual({entry.reason for entry in tiletune.report(ours)}, {""})
        self.assertEqual(problems(r"-num_heads_kv (\d+)"), {"2"})

    def check_in_pieces(self, plain, ours, cache_of, mask=None):
        """A prompt, more of it, and one token."""
        caches = cache_of(), cache_of()
        for start, end in ((0, 5), (5, 8), (8, 9)):
            inputs = {"input_ids": self.tokens[:, start:end].clone()}
            inputs["attention_mask"] = None if mask is None else mask[:, :end]
            got, expected = (
                each(**inputs, past_key_values=cache).logits[:, -1]
                for each, cache in zip((ours, plain), caches, strict=True)
            )
            assert_close(got, expected, **CLOSE)

    def test_caches(self):
        plain, ours = self.pair(llama())
        kinds = {
            "dynamic": transformers.DynamicCache,
            "static": lambda: transformers.StaticCache(plain.config, max_cache_len=16),
        }
        for name, cache_of in kinds.items():
            for mask in (None, self.left_padded):
                torch.compiler.reset()
                for model in (ours, compiled_with_fusion(ours)):
                    with self.subTest(name, padded=mask is not None, compiled=model is not ours):
                        tiletune.clear_plans()
                        self.check_in_pieces(plain, model, cache_of, mask)
                        self.assertEqual({reads for _, reads in attentions()}, {mask is not None})

    def test_inductor_fuses_a_llama(self):
        plain, ours = self.pair(llama())
        counters.clear()
        got = torch.compile(ours, fullgraph=True)(self.tokens, use_cache=False)
        self.assertEqual(counters["aot_autograd"]["autograd_cache_bypass"], 0)
        assert_close(got.logits, plain(self.tokens).logits, **CLOSE)
        self.assertEqual(
            problems("-m 18 (.*)"),
            {
                "-n 128 -k 64",
                "-n 64 -k 64 -residual true",
                "-n 192 -k 64 -activation silu -gated true",
                "-n 64 -k 96 -residual true",
                "-n 50 -k 64",
            },
        )
        self.assertEqual(attentions(), {(True, False)})

    def test_packed_positions_and_masks_of_the_callers(self):
        plain, ours = self.pair(llama())
        positions = torch.tensor([[0, 1, 2, 3, 0, 1, 2, 3, 4]], device=DEVICE)
        prefix = torch.ones(2, 1, 9, 9, dtype=torch.bool, device=DEVICE).tril(3)
        for inputs in ({"position_ids": positions}, {"attention_mask": prefix}):
            expected = plain(self.tokens, use_cache=False, **inputs).logits
            for model in (ours, compiled_with_fusion(ours)):
                assert_close(model(self.tokens, use_cache=False, **inputs).logits, expected, **CLOSE)
        self.assertEqual(attentions(), {(False, True)})

    def test_a_mask_that_a_hook_edits(self):
        def edit(_module, _args, kwargs):
            if (mask := kwargs["attention_mask"]) is not None:
                mask[..., 0], mask[..., -1] = False, True

        def edit_a_copy(module, args, kwargs):
            """sdpa's mask may be a broadcast, which PyTorch refuses to edit."""
            if (mask := kwargs["attention_mask"]) is not None:
                kwargs = kwargs | {"attention_mask": mask.clone()}
            edit(module, args, kwargs)
            return args, kwargs

        def decoded(model, step):
            cache = transformers.StaticCache(model.config, max_cache_len=16)
            model(self.tokens[:, :8], past_key_values=cache)
            return step(self.tokens[:, 8:], past_key_values=cache).logits

        plain, ours = self.pair(llama(num_hidden_layers=2))
        for model, hook in ((plain, edit_a_copy), (ours, edit)):
            model.model.layers[1].register_forward_pre_hook(hook, with_kwargs=True)
        inputs = {"input_ids": self.tokens, "attention_mask": self.left_padded}
        with torch.inference_mode():
            assert_close(ours(**inputs).logits, plain(**inputs).logits, **CLOSE)
        for mode in (torch.no_grad, torch.inference_mode):
            with self.subTest(mode.__name__), mode():
                tiletune.clear_plans()
                assert_close(decoded(ours, compiled_with_fusion(ours)), decoded(plain, plain), **CLOSE)
                # The layer before the hook still does without the mask.
                self.assertLessEqual({(False, False), (False, True)}, attentions())

    def test_a_mask_from_outside_the_compiled_graph(self):
        """As `generate` makes one for a static cache."""
        plain, ours = self.pair(llama())
        compiled = compiled_with_fusion(ours, dynamic=True)
        for shown in (None, 7):
            logits = []
            for model, step in ((ours, compiled), (plain, plain)):
                cache = transformers.StaticCache(model.config, max_cache_len=16)
                model(self.tokens[:, :4], past_key_values=cache)
                latest = self.tokens[:, 4:5].clone()
                mask = create_causal_mask(model.config, model.model.embed_tokens(latest), None, cache)
                mask = mask.contiguous()
                if shown:
                    mask[..., 0], mask[..., shown] = False, True
                logits.append(step(latest, attention_mask=mask, past_key_values=cache).logits)
            assert_close(*logits, **CLOSE)

    def test_a_captured_graph_reads_a_mask_from_outside(self):
        """Its caller may refill the mask before a replay."""
        plain, ours = self.pair(llama())
        embedded = ours.model.embed_tokens(self.tokens)
        mask = create_causal_mask(ours.config, embedded, self.whole, None, allow_is_causal_skip=False)
        for is_capturing in (False, True):
            tiletune.clear_plans()
            with mock.patch("torch.cuda.is_current_stream_capturing", return_value=is_capturing):
                got = ours(self.tokens, attention_mask=mask).logits
            assert_close(got, plain(self.tokens).logits, **CLOSE)
            self.assertEqual(attentions(), {(not is_capturing, is_capturing)})

    def test_encoders(self):
        images = {"pixel_values": torch.randn(2, 3, 32, 32, device=DEVICE)}
        padded = {"input_ids": self.tokens, "attention_mask": self.left_padded.flip(1)}
        for name, inputs in (("vit", images), ("bert", {"input_ids": self.tokens}), ("bert", padded)):
            plain, ours = self.pair(built(name, transformers.AutoModel, image_size=32))
            for model in (ours, compiled_with_fusion(ours)):
                with self.subTest(name, padded=inputs is padded, compiled=model is not ours):
                    assert_close(model(**inputs)[0], plain(**inputs)[0], **CLOSE)
            self.assertEqual(attentions(), {(False, inputs is padded)})
            self.assertLessEqual(
                {"192 -k 64 -bias true", "96 -k 64 -bias true -activation gelu"}, problems("-n (.*)")
            )

    def test_a_sliding_window(self):
        plain, ours = self.pair(built("mistral", num_key_value_heads=2, sliding_window=3))
        self.check_in_pieces(plain, ours, lambda: transformers.DynamicCache(config=plain.config))
        self.assertIn((False, True), attentions())

    def test_soft_caps_and_sinks_by_name(self):
        tiletune.accelerate(llama())
        shared = {"num_key_value_heads": 2, "head_dim": 16, "attention": "eager"}
        models = {
            "-softcap true": built("gemma2", attn_logit_softcapping=0.5, **shared),
            "-sinks true": built("gpt_oss", num_local_experts=4, **shared),
        }
        for flag, model in models.items():
            with self.subTest(flag):
                expected = model(self.tokens).logits
                model.set_attn_implementation("tiletune")
                assert_close(model(self.tokens).logits, expected, **CLOSE)
                self.assertEqual(problems(f"({flag})"), {flag})

    def test_what_is_left_to_pytorch(self):
        _, ours = self.pair(llama(attention="eager"))
        self.assertIn("eager attention", str(tiletune.report(ours)))
        self.assertEqual(ours(self.tokens, output_attentions=True).attentions[0].shape, (2, 4, 9, 9))

        plain, ours = self.pair(llama(attention_dropout=0.5).train())
        inputs = {"input_ids": self.tokens, "attention_mask": self.left_padded}
        assert_close(*((torch.manual_seed(1), each(**inputs).logits)[1] for each in (ours, plain)), **CLOSE)
        self.assertIn("it has dropout", str(tiletune.report(ours)))

    def test_the_report_names_experts_and_their_router(self):
        plain, ours = self.pair(built("mixtral", num_key_value_heads=2, num_local_experts=4))
        assert_close(ours(self.tokens).logits, plain(self.tokens).logits, **CLOSE)
        left = {(name, kind): reason for name, kind, reason in tiletune.report(ours) if reason}
        self.assertIn("its experts' weights", left.pop(("model.layers.0.mlp.experts", "experts")))
        self.assertEqual(left, {("model.layers.0.mlp.gate", "linear"): "it is a MixtralTopKRouter"})

    def test_a_saved_model_loads_without_tiletune(self):
        plain, ours = self.pair(llama(tie_word_embeddings=True))
        with tempfile.TemporaryDirectory() as folder:
            ours.save_pretrained(folder)
            loaded = transformers.AutoModelForCausalLM.from_pretrained(folder).to(DEVICE)
            assert_close(loaded.state_dict(), plain.state_dict(), rtol=0, atol=0)
        self.assertEqual(loaded.config._attn_implementation, "sdpa")
