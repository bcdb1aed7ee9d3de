"""A Llama-style model as llama.cpp's Q4_0, without a vocabulary."""

import ctypes
from pathlib import Path

import gguf
import llama_cpp


def _write_floats(source: str, path: Path) -> None:
    from transformers import AutoModelForCausalLM  # Slow, and rarely needed.

    model = AutoModelForCausalLM.from_pretrained(source).float()
    config = model.config
    depth = config.hidden_size // config.num_attention_heads
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(depth)
    writer.add_rope_freq_base(config.rope_theta)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weights = parameter.detach().numpy()
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbours, where transformers pairs the two halves of a head.
            halves = weights.reshape(-1, 2, depth // 2, config.hidden_size)
            weights = halves.transpose(0, 2, 1, 3).reshape(weights.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_q4_0(source: str, path: Path) -> None:
    floats = path.with_suffix(".float")
    _write_floats(source, floats)
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
    if llama_cpp.llama_model_quantize(bytes(floats), bytes(path), ctypes.byref(settings)) != 0:
        raise SystemExit(f"llama.cpp could not quantize {source}")
