// Package gpuenv lists the variables of GPU drivers and kernel compilers, so that the runner knows no vendor by name.
package gpuenv

// DriverPrefixes open the variables that tune or select a GPU. A card may not work without them, so they are passed on.
func DriverPrefixes() []string {
	return []string{
		"CUDA_", "CUBLAS_", "NCCL_", "NVIDIA_TF32_", "HSA_", "HIP_", "HIPBLASLT_", "ROCR_", "ROCBLAS_", "MIOPEN_", "GPU_MAX_", "GPU_DEVICE_ORDINAL",
		"AMD_VULKAN_", "RADV_", "ANV_", "MESA_VK_", "DRI_PRIME", "VK_", "ONEAPI_", "ZE_", "ZES_", "SYCL_", "UR_L0_", "GGML_", "PYTORCH_",
	}
}

// Installed lists those of them that only say where a toolkit is.
func Installed() []string {
	return []string{"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_VERSION", "NCCL_VERSION", "HIP_PATH", "ONEAPI_ROOT"}
}

// CacheFolders gives, for each variable that places a cache of compiled kernels, its folder.
func CacheFolders() map[string]string {
	return map[string]string{
		"CUDA_CACHE_PATH": "cuda", "__GL_SHADER_DISK_CACHE_PATH": "nvidia-vulkan",
		"AMD_COMGR_CACHE_DIR": "comgr", "MIOPEN_CUSTOM_CACHE_DIR": "miopen", "MESA_SHADER_CACHE_DIR": "mesa",
		"NEO_CACHE_DIR": "neo", "SYCL_CACHE_DIR": "sycl",
		"TRITON_CACHE_DIR": "triton", "TORCHINDUCTOR_CACHE_DIR": "inductor", "TORCH_EXTENSIONS_DIR": "torch-extensions",
		"VLLM_CACHE_ROOT": "vllm", "FLASHINFER_WORKSPACE_BASE": "flashinfer",
		"SGLANG_CACHE_DIR": "sglang", "DG_JIT_CACHE_DIR": "deep-gemm", "TILELANG_CACHE_DIR": "tilelang",
	}
}
