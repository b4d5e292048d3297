#pragma once

#include <cstdint>

// The numbers that we use from the SPIR-V and GLSL.std.450 specifications, under their names there.

// clang-format off
#define RADDLE_SPIRV_NUMBERS(X) \
  X(MagicNumber, 0x07230203) X(OpName, 5) X(OpExtension, 10) X(OpExtInstImport, 11) X(OpExtInst, 12) \
  X(OpMemoryModel, 14) X(OpEntryPoint, 15) X(OpExecutionMode, 16) X(OpCapability, 17) X(OpTypeVoid, 19) \
  X(OpTypeBool, 20) X(OpTypeInt, 21) X(OpTypeFloat, 22) X(OpTypeVector, 23) X(OpTypeArray, 28) \
  X(OpTypeStruct, 30) X(OpTypePointer, 32) X(OpTypeFunction, 33) X(OpConstantTrue, 41) \
  X(OpConstantFalse, 42) X(OpConstant, 43) X(OpConstantNull, 46) X(OpFunction, 54) X(OpFunctionEnd, 56) \
  X(OpVariable, 59) X(OpLoad, 61) X(OpStore, 62) X(OpAccessChain, 65) X(OpDecorate, 71) \
  X(OpMemberDecorate, 72) X(OpCompositeConstruct, 80) X(OpCompositeExtract, 81) X(OpCompositeInsert, 82) \
  X(OpConvertFToU, 109) X(OpConvertFToS, 110) X(OpConvertSToF, 111) X(OpConvertUToF, 112) X(OpUConvert, 113) \
  X(OpSConvert, 114) X(OpFConvert, 115) X(OpConvertUToPtr, 120) X(OpBitcast, 124) X(OpSNegate, 126) \
  X(OpFNegate, 127) X(OpIAdd, 128) X(OpFAdd, 129) X(OpISub, 130) X(OpFSub, 131) X(OpIMul, 132) \
  X(OpFMul, 133) X(OpUDiv, 134) X(OpSDiv, 135) X(OpFDiv, 136) X(OpUMod, 137) X(OpIsNan, 156) \
  X(OpLogicalEqual, 164) X(OpLogicalNotEqual, 165) X(OpLogicalOr, 166) X(OpLogicalAnd, 167) \
  X(OpLogicalNot, 168) X(OpSelect, 169) X(OpIEqual, 170) X(OpINotEqual, 171) X(OpULessThan, 176) \
  X(OpSLessThan, 177) X(OpULessThanEqual, 178) X(OpSLessThanEqual, 179) X(OpFOrdEqual, 180) \
  X(OpFUnordNotEqual, 183) X(OpFOrdLessThan, 184) X(OpFOrdGreaterThan, 186) X(OpFOrdLessThanEqual, 188) \
  X(OpShiftRightLogical, 194) X(OpShiftRightArithmetic, 195) X(OpShiftLeftLogical, 196) X(OpBitwiseOr, 197) \
  X(OpBitwiseXor, 198) X(OpBitwiseAnd, 199) X(OpNot, 200) X(OpBitFieldSExtract, 202) \
  X(OpAtomicIAdd, 234) X(OpAtomicUMax, 239) \
  X(OpControlBarrier, 224) X(OpAtomicAnd, 240) X(OpAtomicOr, 241) X(OpPhi, 245) X(OpLoopMerge, 246) \
  X(OpSelectionMerge, 247) X(OpLabel, 248) X(OpBranch, 249) X(OpBranchConditional, 250) X(OpReturn, 253) \
  X(OpGroupNonUniformShuffleXor, 346) X(OpTypeCooperativeMatrixKHR, 4456) \
  X(OpCooperativeMatrixLoadKHR, 4457) X(OpCooperativeMatrixStoreKHR, 4458) \
  X(OpCooperativeMatrixMulAddKHR, 4459) X(CapabilityShader, 1) X(CapabilityFloat16, 9) \
  X(CapabilityFloat64, 10) X(CapabilityInt64, 11) X(CapabilityInt16, 22) X(CapabilityInt8, 39) \
  X(CapabilityGroupNonUniform, 61) X(CapabilityGroupNonUniformShuffle, 65) \
  X(CapabilityWorkgroupMemoryExplicitLayoutKHR, 4428) \
  X(CapabilityWorkgroupMemoryExplicitLayout8BitAccessKHR, 4429) \
  X(CapabilityWorkgroupMemoryExplicitLayout16BitAccessKHR, 4430) X(CapabilityStorageBuffer16BitAccess, 4433) \
  X(CapabilityStorageBuffer8BitAccess, 4448) X(CapabilityDenormPreserve, 4464) \
  X(CapabilitySignedZeroInfNanPreserve, 4466) X(CapabilityRoundingModeRTE, 4467) \
  X(CapabilityBFloat16TypeKHR, 5116) X(CapabilityBFloat16CooperativeMatrixKHR, 5118) \
  X(CapabilityVulkanMemoryModel, 5345) X(CapabilityPhysicalStorageBufferAddresses, 5347) \
  X(CapabilityCooperativeMatrixKHR, 6022) X(ExecutionModelGLCompute, 5) \
  X(AddressingModelPhysicalStorageBuffer64, 5348) X(MemoryModelGLSL450, 1) X(MemoryModelVulkan, 3) \
  X(ExecutionModeLocalSize, 17) X(ExecutionModeDenormPreserve, 4459) \
  X(ExecutionModeSignedZeroInfNanPreserve, 4461) X(ExecutionModeRoundingModeRTE, 4462) \
  X(StorageClassInput, 1) X(StorageClassWorkgroup, 4) X(StorageClassFunction, 7) \
  X(StorageClassPushConstant, 9) X(StorageClassPhysicalStorageBuffer, 5349) X(DecorationBlock, 2) \
  X(DecorationArrayStride, 6) X(DecorationBuiltIn, 11) X(DecorationAliased, 20) X(DecorationOffset, 35) \
  X(DecorationNoContraction, 42) X(BuiltInWorkgroupId, 26) X(BuiltInLocalInvocationId, 27) \
  X(BuiltInSubgroupId, 40) X(BuiltInSubgroupLocalInvocationId, 41) X(LoopControlDontUnrollMask, 2) \
  X(MemorySemanticsAcquireReleaseMask, 8) X(MemorySemanticsWorkgroupMemoryMask, 256) \
  X(MemoryAccessAlignedMask, 2) X(MemoryAccessMakePointerAvailableMask, 8) \
  X(MemoryAccessMakePointerVisibleMask, 16) X(MemoryAccessNonPrivatePointerMask, 32) X(ScopeDevice, 1) \
  X(ScopeWorkgroup, 2) X(ScopeSubgroup, 3) X(ScopeQueueFamily, 5) X(CooperativeMatrixLayoutRowMajorKHR, 0) \
  X(CooperativeMatrixLayoutColumnMajorKHR, 1) X(CooperativeMatrixUseMatrixAKHR, 0) \
  X(CooperativeMatrixUseMatrixBKHR, 1) X(CooperativeMatrixUseMatrixAccumulatorKHR, 2) \
  X(FPEncodingBFloat16KHR, 0)

#define RADDLE_GLSL_NUMBERS(X) \
  X(GLSLstd450RoundEven, 2) X(GLSLstd450Trunc, 3) X(GLSLstd450FAbs, 4) X(GLSLstd450SAbs, 5) \
  X(GLSLstd450Floor, 8) X(GLSLstd450Ceil, 9) X(GLSLstd450Exp2, 29) X(GLSLstd450Sqrt, 31) \
  X(GLSLstd450UMin, 38) X(GLSLstd450SMin, 39) X(GLSLstd450UMax, 41) X(GLSLstd450SMax, 42) \
  X(GLSLstd450Fma, 50)
// clang-format on

namespace raddle::codegen::spirv {

#define RADDLE_SPIRV_DECLARE(name, value) inline constexpr std::uint32_t name = value;
RADDLE_SPIRV_NUMBERS(RADDLE_SPIRV_DECLARE)
RADDLE_GLSL_NUMBERS(RADDLE_SPIRV_DECLARE)
#undef RADDLE_SPIRV_DECLARE

}  // namespace raddle::codegen::spirv
