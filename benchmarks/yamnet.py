"""YAMNet on a 5 s clip and one thread, beside the same network as a TensorFlow graph (the yamnet extra)."""

from __future__ import annotations

from common import timed
from real_data import data

# isort: split
import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file

from alzray.audio.yamnet import Yamnet

WEIGHTS = load_file(data() / "yamnet/weights.safetensors")


@tf.function(input_signature=[tf.TensorSpec([None])])
def peer(wave: tf.Tensor) -> tf.Tensor:
    def normalised(maps: tf.Tensor, name: str) -> tf.Tensor:
        mean, variance, beta = (WEIGHTS[f"{name}/bn/{part}"] for part in ("moving_mean", "moving_variance", "beta"))
        fused = tf.compat.v1.nn.fused_batch_norm(
            maps, np.ones_like(beta), beta, mean, variance, 1e-4, is_training=False
        )
        return tf.nn.relu(fused[0])

    spectrum = tf.abs(tf.signal.stft(tf.pad(wave, [[0, -(tf.size(wave) - 15600) % 7680]]), 400, 160, 512))
    log_mel = tf.math.log(spectrum @ tf.signal.linear_to_mel_weight_matrix(64, 257, 16000, 125, 7500) + 0.001)
    maps = tf.signal.frame(log_mel, 96, 48, axis=0)[..., None]
    maps = normalised(tf.nn.conv2d(maps, WEIGHTS["layer1/conv/kernel"], 2, "SAME"), "layer1/conv")
    for layer in range(2, 15):
        stride = 2 if layer in (3, 5, 7, 13) else 1
        depthwise, pointwise = f"layer{layer}/depthwise_conv", f"layer{layer}/pointwise_conv"
        maps = tf.nn.depthwise_conv2d(maps, WEIGHTS[f"{depthwise}/depthwise_kernel"], [1, stride, stride, 1], "SAME")
        maps = normalised(
            tf.nn.conv2d(normalised(maps, depthwise), WEIGHTS[f"{pointwise}/kernel"], 1, "SAME"), pointwise
        )
    return tf.reduce_mean(maps, axis=[1, 2])


def main() -> None:
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    wave, yamnet = (
        np.load(data() / "yamnet/reference.npz")["speech_5s_waveform"],
        Yamnet(data() / "yamnet/weights.safetensors"),
    )
    theirs, their_s = timed(lambda: peer(wave).numpy(), repeats=50)
    ours, our_s = timed(lambda: yamnet.embeddings(wave), repeats=50)
    print(f"ms a clip: alzray {1e3 * our_s:.1f}, TensorFlow {1e3 * their_s:.1f}: {their_s / our_s:.2f}x")
    print("largest difference:", np.abs(ours - theirs).max())


if __name__ == "__main__":
    main()
