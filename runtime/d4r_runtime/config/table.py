"""Every option of both dialects. Validation, help, forms, the docs and the default file all read this."""

from functools import partial

from d4r_runtime.config.option import HIP, SHIM, Option
from d4r_runtime.kinds import tags_where

_ALL = SHIM + HIP
_LINUX = tags_where(lambda kind: kind.system == "linux")
_BOOTING = tags_where(lambda kind: kind.boots)
_FRAME_GENERATION = tags_where(lambda kind: kind.generates_frames)

_SWITCH = {"1": "true", "on": "true", "0": "false", "off": "false"}
BOOLEAN = {**_SWITCH, "yes": "true", "no": "false"}
_PRESET_NUMBERS = {"A": 1, "B": 2, "C": 3, "D": 4, "E": 5, "F": 6, "G": 7, "J": 10, "K": 11, "L": 12, "M": 13}
_GENERATIONS = {"dlss4": "K", "dlss4.5": "M"}


def _presets(letters: str) -> dict[str, str]:
    """Each preset by its letter and by its number."""
    return {word: letter for letter in letters for word in (letter.lower(), str(_PRESET_NUMBERS[letter]))}


_flag = partial(Option, type="bool", choices=("true", "false"), words=BOOLEAN)
_three_way = partial(Option, type="choice", default="auto", choices=("auto", "true", "false"), words=BOOLEAN)
_choice = partial(Option, type="choice")
_path = partial(Option, type="path", default="auto")
_integer = partial(Option, type="integer")
_number = partial(Option, type="number")

# fmt: off
OPTIONS: tuple[Option, ...] = (
    _choice("DLSS.Model", default="K", variable="D4R_DLSS_PRESET", choices=("K", "M", "L", "E", "game"),
            words={**_presets("ABCDEFGJKLM"), **_GENERATIONS, "cnn": "E", "dlss3": "E", "transformer": "K",
                   "default": "game"},
            pattern="[0-9]+", if_invalid="game",
            help="The upscaling network: K for Quality and Balanced, M for Performance, L for Ultra "
                 "Performance, E for the least GPU time."),
    _choice("DLSS.Model", default="K", variable=None, packages=HIP, choices=("K", "M", "L", "E"),
            words={**_presets("EKLM"), **_GENERATIONS},
            help="The upscaling network: K for Quality and Balanced, M for Performance. L and E run "
                 "without native kernels."),
    _flag("DLSS.ShowWatermark", default="false", variable="D4R_SHIM_WATERMARK", packages=_ALL,
          help="Let NVIDIA's library draw its text over the picture."),
    _choice("DLSS.LinearLighting", default="half", variable=None, choices=("off", "half", "full"),
            recent=True, help="How much of a bright highlight model K preserves. More may shimmer."),

    _flag("OptiScaler.FollowPresets", default="true", variable="D4R_FOLLOW_OPTISCALER",
          help="Let a preset chosen in OptiScaler's menu replace DLSS.Model."),
    _flag("OptiScaler.Fsr4", default="true", variable="D4R_FSR4_IDENTITY",
          help="Show FSR 4 the real GPU, so that it stays available."),

    _three_way("Identity.SpoofGpu", variable="D4R_SPOOF_GPU", packages=_BOOTING, words=_SWITCH, boot=True,
               recent=True, help="Present the GPU as NVIDIA's with no launch options."),
    Option("Identity.GpuArch", "text", "AD100", "DXVK_NVAPI_GPU_ARCH", packages=_BOOTING, boot=True,
           recent=True, help="The NVIDIA generation that the game sees, by its NVAPI name."),

    _choice("FrameGeneration.Backend", default="off", variable="D4R_FG_BACKEND", packages=_FRAME_GENERATION,
            choices=("off", "dlssg"), boot=True, recent=True,
            help="Frame generation. d4r-config sets it up, and also takes fsrfg and xefg."),
    _flag("FrameGeneration.Exact", default="false", variable=None, packages=_FRAME_GENERATION, words=_SWITCH,
          boot=True, recent=True, help="Generate frames with slower kernels that round as NVIDIA's do."),
    _choice("FrameGeneration.Model", default="auto", variable="D4R_FG_MODEL", packages=_FRAME_GENERATION,
            choices=("auto", "full", "lite"), boot=True, recent=True,
            help="The size of the frame network; auto is lite on RDNA3 and full on RDNA4."),
    _path("FrameGeneration.KernelCache", variable="NVXRT_CACHE", packages=_FRAME_GENERATION, paths="linux",
          boot=True, recent=True, help="Where the release's setup put the frame generation kernels."),
    _integer("FrameGeneration.MultiFrameCountMax", default="auto", variable=None, packages=_FRAME_GENERATION,
             minimum=1, maximum=5, boot=True, recent=True,
             help="The most generated frames that the game is offered for each real one."),

    _three_way("RayReconstruction.Enable", variable="D4R_RR_ENABLE", words=_SWITCH,
               help="Offer Ray Reconstruction to the game; auto offers it when the denoiser loads."),
    _choice("RayReconstruction.Model", default="auto", variable="D4R_RR_PRESET",
            choices=("auto", "default", "D", "E", "F"),
            words={**_presets("ABCDEF"), "game": "auto", "0": "default"},
            help="The denoiser's preset; auto leaves it to the game."),
    _choice("RayReconstruction.Backend", default="dlss", variable="D4R_RR_BACKEND", choices=("dlss", "fsr"),
            boot=True, help="Whose denoiser runs: NVIDIA's or AMD's. Enable = false turns both off."),
    _choice("RayReconstruction.Backend", default="off", variable="D4R_RR_BACKEND", packages=HIP,
            choices=("off", "native", "fsr"),
            help="Which denoiser runs: none, a model built on this machine, or AMD's."),
    _path("RayReconstruction.ModelDir", variable="D4R_RR_MODEL_DIR", packages=HIP,
          help="The model for the native back end; auto is engine/rr-d."),
    _path("RayReconstruction.FsrDenoiser", variable="D4R_FSR_RR_DLL", packages=_ALL,
          help="AMD's denoiser; auto is amd_fidelityfx_denoiser_dx12.dll."),
    _number("RayReconstruction.FsrStabilityBias", default="1", variable="D4R_FSR_RR_STABILITY_BIAS",
            packages=_ALL, unchecked=True,
            help="How much AMD's denoiser trusts earlier frames. 0 is sharpest."),
    _number("RayReconstruction.FsrDetail", default="0", variable="D4R_FSR_RR_DETAIL", packages=_ALL,
            maximum=1, unchecked=True, help="The share of the colour that bypasses AMD's denoiser."),
    _choice("RayReconstruction.FsrDiffuseSignal", default="direct", variable="D4R_FSR_RR_DIFFUSE_SIGNAL",
            choices=("direct", "indirect"), recent=True,
            help="How AMD's denoiser treats diffuse light that comes with no ray length."),
    _choice("RayReconstruction.FsrDiffuseHit", default="specular", variable="D4R_FSR_RR_DIFFUSE_HIT",
            choices=("specular", "depth1"), pattern=r"(?:depth)?[0-9]+(?:\.[0-9]+)?", recent=True,
            help="The stand-in for that length: the specular ray's, a multiple of depth, or a constant."),
    _choice("RayReconstruction.FsrBeforeParticles", default="auto", variable="D4R_FSR_RR_BEFORE_PARTICLES",
            choices=("auto", "off"), recent=True, help="Denoise the colour from before particles are drawn."),
    _choice("RayReconstruction.FsrSpecularSignal", default="auto", variable="D4R_FSR_RR_SPECULAR_SIGNAL",
            choices=("auto", "direct"), recent=True, help="How AMD's denoiser treats specular light."),

    _integer("Latency.FrameAge", default="0", variable="D4R_SHIM_MAX_IN_FLIGHT", maximum=3,
             help="How many frames the picture may lag, for a higher frame rate."),

    _flag("Kernels.PreferAccuracy", default="false", variable="D4R_PREFER_ACCURACY",
          help="Use the slower kernels that follow NVIDIA's arithmetic."),
    _flag("Kernels.NativeSwinEncoders", default="true", variable="D4R_NATIVE_SWIN_ENCODERS",
          help="Run the first encoders of L and M natively. Off is slower and leaves fewer trails."),
    _choice("Kernels.NativeKernels", default="on", variable="D4R_ZLUDA_NATIVE_DIR", choices=("on", "off"),
            words={"true": "on", "1": "on", "fast": "on", "false": "off", "0": "off"}, if_invalid="off",
            help="Use the release's kernels. Off translates every kernel, which is much slower."),
    _flag("Kernels.NativeFp8", default="true", variable="D4R_ZLUDA_WMMA_FP8_NATIVE",
          help="Use RDNA4's FP8 instructions. Other GPUs ignore it."),
    _flag("Kernels.NativeFp8", default="false", variable="D4R_ZLUDA_WMMA_FP8_NATIVE", packages=HIP,
          help="Use RDNA4's FP8 instructions. Without a kernel set marked for them, DLSS turns off."),
    _flag("Kernels.Wmma", default="true", variable="D4R_ZLUDA_WMMA", advanced=True,
          help="Let translated kernels use matrix instructions."),
    _flag("Kernels.Fp8Wmma", default="true", variable="D4R_ZLUDA_WMMA_FP8", advanced=True,
          help="Let translated kernels imitate FP8 with matrix instructions."),
    _flag("Kernels.IgnoreDenormals", default="true", variable="D4R_ZLUDA_IGNORE_DENORMAL", advanced=True,
          help="Leave denormal mode changes out of translated kernels."),
    _integer("Kernels.ImplicitMaxBlock", default="256", variable="D4R_ZLUDA_IMPLICIT_MAX_BLOCK",
             unchecked=True, advanced=True, help="The block size assumed for a kernel that declares none."),

    _flag("Interop.VramInterop", default="true", variable="D4R_SHIM_VRAM_INTEROP",
          help="Pass frames to DLSS without leaving video memory."),
    _flag("Interop.InputSync", default="true", variable="D4R_SHIM_INPUT_SYNC", advanced=True,
          help="Start DLSS only once its inputs are copied."),
    _flag("Interop.LinearInputs", default="true", variable="D4R_SHIM_LINEAR_INPUTS",
          help="Let DLSS read its inputs where they lie."),
    _flag("Interop.EvalSync", default="false", variable="D4R_SHIM_EVAL_SYNC", advanced=True,
          help="Make the CPU wait for DLSS before the result is copied."),
    _flag("Interop.ElideNgxSync", default="true", variable="D4R_ELIDE_NGX_SYNC",
          help="Skip the waits inside NVIDIA's library. PreferAccuracy keeps them."),
    _three_way("Interop.DirectOutput", variable="D4R_SHIM_OUTPUT_DIRECT",
               help="Write the result straight to the game's image; auto follows NativeKernels."),
    _integer("Interop.MarkerPollUs", default="auto", variable="D4R_SHIM_MARKER_POLL_US", unchecked=True,
             help="Microseconds between looks for the game's inputs. 0 only yields."),
    _integer("Interop.MotionVectorDilation", default="0", variable="D4R_MOTION_DILATION", maximum=2,
             help="How far motion vectors spread around thin objects."),
    _flag("Interop.MotionDilationThinSky", default="false", variable="D4R_MOTION_THIN_SKY",
          help="Spread motion into the sky only around thin objects."),
    _flag("Interop.NativeMotionVectors", default="false", variable="D4R_NATIVE_MV_LIVE", recent=True,
          help="Recompute motion vectors in games on the Northlight engine."),
    _flag("Interop.AsyncInterop", default="false", variable="D4R_ASYNC_INTEROP", packages=HIP,
          help="Let the game run on while DLSS works. Only for games that use one queue."),
    _flag("Interop.BatchInputCopies", default="false", variable="D4R_BATCH_INPUT_COPIES", packages=HIP,
          help="Submit all input copies to the GPU together."),

    _three_way("Engine.Enabled", variable="D4R_ENGINE", if_invalid="false",
               help="Run DLSS on d4r's own engine; auto does so when engine/ holds a model."),
    _path("Engine.ModelDir", variable="D4R_ENGINE_MODEL_DIR",
          help="The engine's HDR model K; auto is engine/k."),
    _choice("Engine.Network", default="vulkan", variable="D4R_ENGINE_NETWORK", choices=("vulkan", "hip"),
            lower_case=True, help="Which API runs the engine's network layers."),
    _flag("Engine.ExperimentalVkHip", default="true", variable="D4R_ENGINE_VKHIP",
          help="Run HIP layers as part of the game's Vulkan commands."),
    _three_way("Engine.ExperimentalRrVkHip", variable="D4R_ENGINE_RR_VKHIP", advanced=True, recent=True,
               help="The same for Ray Reconstruction; auto follows ExperimentalVkHip."),

    _path("Paths.RocmDir", variable="D4R_ROCM_DIR", packages=_LINUX, paths="linux",
          help="The ROCm to load; auto is d4r/rocm, or else /opt/rocm."),
    _path("Paths.CacheDir", variable="D4R_ZLUDA_CACHE_HOME", paths="linux",
          help=r"Where translated kernels are kept; auto is ~/.cache/d4r, or %LOCALAPPDATA%\d4r on Windows."),
    _path("Paths.CacheDir", variable="ZLUDA_CACHE_DIR", packages=HIP, sticky=True,
          help=r"Where translated kernels and shaders are kept; auto is %LOCALAPPDATA%\d4r\cache."),
    _path("Paths.NativeDir", variable="D4R_ZLUDA_NATIVE_DIR", packages=HIP, sticky=True,
          help="A complete kernel set to use; auto is native. A faulty one turns DLSS off."),
    _path("Paths.ZludaDir", default="zluda", variable="D4R_ZLUDA_LIBCUDA", paths="linux", advanced=True,
          help="The folder of the ZLUDA to load."),
    _path("Paths.NgxCore", default=r"ngx\_nvngx.dll", variable="D4R_NGX_CORE", advanced=True,
          help="The NGX core from NVIDIA's driver."),

    _path("Debug.Log", default="d4r_nvngx.log", variable="D4R_SHIM_LOG", advanced=True,
          help="The file that d4r logs to. Any but the default grows from launch to launch."),
    _choice("Debug.Log", default="normal", variable="D4R_ZLUDA_VERBOSE", packages=HIP,
            choices=("normal", "verbose"), sticky=True, help="How much d4r logs."),
    _flag("Debug.ValidateOutput", default="false", variable="D4R_VALIDATE_OUTPUT", packages=HIP,
          help="Look for NaN and infinity in every result."),
    _flag("Debug.Profile", default="false", variable="D4R_PROFILE", help="Log how long each step takes."),
    _integer("Debug.ProfileLogEvery", default="60", variable="D4R_PROFILE_LOG_EVERY", minimum=1,
             maximum=4294967295, help="How many frames pass between timings in the log."),
    Option("Debug.NgxLogLevel", "text", "auto", "D4R_NGX_LOG_LEVEL", advanced=True,
           help="How much NVIDIA's library logs."),
)
# fmt: on
