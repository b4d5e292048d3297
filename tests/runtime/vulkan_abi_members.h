#pragma once

// Written by scripts/declare_vulkan.py.

// clang-format off
#define RADDLE_VULKAN_MEMBERS(S, M, E) \
  S(VkPhysicalDeviceFeatures) M(robustBufferAccess) M(fullDrawIndexUint32) M(imageCubeArray) \
  M(independentBlend) M(geometryShader) M(tessellationShader) M(sampleRateShading) M(dualSrcBlend) \
  M(logicOp) M(multiDrawIndirect) M(drawIndirectFirstInstance) M(depthClamp) M(depthBiasClamp) \
  M(fillModeNonSolid) M(depthBounds) M(wideLines) M(largePoints) M(alphaToOne) M(multiViewport) \
  M(samplerAnisotropy) M(textureCompressionETC2) M(textureCompressionASTC_LDR) M(textureCompressionBC) \
  M(occlusionQueryPrecise) M(pipelineStatisticsQuery) M(vertexPipelineStoresAndAtomics) \
  M(fragmentStoresAndAtomics) M(shaderTessellationAndGeometryPointSize) M(shaderImageGatherExtended) \
  M(shaderStorageImageExtendedFormats) M(shaderStorageImageMultisample) \
  M(shaderStorageImageReadWithoutFormat) M(shaderStorageImageWriteWithoutFormat) \
  M(shaderUniformBufferArrayDynamicIndexing) M(shaderSampledImageArrayDynamicIndexing) \
  M(shaderStorageBufferArrayDynamicIndexing) M(shaderStorageImageArrayDynamicIndexing) M(shaderClipDistance) \
  M(shaderCullDistance) M(shaderFloat64) M(shaderInt64) M(shaderInt16) M(shaderResourceResidency) \
  M(shaderResourceMinLod) M(sparseBinding) M(sparseResidencyBuffer) M(sparseResidencyImage2D) \
  M(sparseResidencyImage3D) M(sparseResidency2Samples) M(sparseResidency4Samples) M(sparseResidency8Samples) \
  M(sparseResidency16Samples) M(sparseResidencyAliased) M(variableMultisampleRate) M(inheritedQueries) E() \
  S(VkPhysicalDeviceFeatures2) M(sType) M(pNext) M(features) E() S(VkSubmitInfo) M(sType) M(pNext) \
  M(waitSemaphoreCount) M(pWaitSemaphores) M(pWaitDstStageMask) M(commandBufferCount) M(pCommandBuffers) \
  M(signalSemaphoreCount) M(pSignalSemaphores) E() S(VkDeviceQueueCreateInfo) M(sType) M(pNext) M(flags) \
  M(queueFamilyIndex) M(queueCount) M(pQueuePriorities) E() S(VkDeviceCreateInfo) M(sType) M(pNext) M(flags) \
  M(queueCreateInfoCount) M(pQueueCreateInfos) M(enabledLayerCount) M(ppEnabledLayerNames) \
  M(enabledExtensionCount) M(ppEnabledExtensionNames) M(pEnabledFeatures) E() S(VkDebugUtilsLabelEXT) \
  M(sType) M(pNext) M(pLabelName) M(color) E() S(VkDebugUtilsObjectNameInfoEXT) M(sType) M(pNext) \
  M(objectType) M(objectHandle) M(pObjectName) E() S(VkDebugUtilsMessengerCallbackDataEXT) M(sType) M(pNext) \
  M(flags) M(pMessageIdName) M(messageIdNumber) M(pMessage) M(queueLabelCount) M(pQueueLabels) \
  M(cmdBufLabelCount) M(pCmdBufLabels) M(objectCount) M(pObjects) E() S(VkApplicationInfo) M(sType) M(pNext) \
  M(pApplicationName) M(applicationVersion) M(pEngineName) M(engineVersion) M(apiVersion) E() \
  S(VkInstanceCreateInfo) M(sType) M(pNext) M(flags) M(pApplicationInfo) M(enabledLayerCount) \
  M(ppEnabledLayerNames) M(enabledExtensionCount) M(ppEnabledExtensionNames) E() \
  S(VkDebugUtilsMessengerCreateInfoEXT) M(sType) M(pNext) M(flags) M(messageSeverity) M(messageType) \
  M(pfnUserCallback) M(pUserData) E() S(VkMemoryBarrier) M(sType) M(pNext) M(srcAccessMask) M(dstAccessMask) \
  E() S(VkBufferMemoryBarrier) M(sType) M(pNext) M(srcAccessMask) M(dstAccessMask) M(srcQueueFamilyIndex) \
  M(dstQueueFamilyIndex) M(buffer) M(offset) M(size) E() S(VkPhysicalDeviceLimits) M(maxImageDimension1D) \
  M(maxImageDimension2D) M(maxImageDimension3D) M(maxImageDimensionCube) M(maxImageArrayLayers) \
  M(maxTexelBufferElements) M(maxUniformBufferRange) M(maxStorageBufferRange) M(maxPushConstantsSize) \
  M(maxMemoryAllocationCount) M(maxSamplerAllocationCount) M(bufferImageGranularity) \
  M(sparseAddressSpaceSize) M(maxBoundDescriptorSets) M(maxPerStageDescriptorSamplers) \
  M(maxPerStageDescriptorUniformBuffers) M(maxPerStageDescriptorStorageBuffers) \
  M(maxPerStageDescriptorSampledImages) M(maxPerStageDescriptorStorageImages) \
  M(maxPerStageDescriptorInputAttachments) M(maxPerStageResources) M(maxDescriptorSetSamplers) \
  M(maxDescriptorSetUniformBuffers) M(maxDescriptorSetUniformBuffersDynamic) \
  M(maxDescriptorSetStorageBuffers) M(maxDescriptorSetStorageBuffersDynamic) \
  M(maxDescriptorSetSampledImages) M(maxDescriptorSetStorageImages) M(maxDescriptorSetInputAttachments) \
  M(maxVertexInputAttributes) M(maxVertexInputBindings) M(maxVertexInputAttributeOffset) \
  M(maxVertexInputBindingStride) M(maxVertexOutputComponents) M(maxTessellationGenerationLevel) \
  M(maxTessellationPatchSize) M(maxTessellationControlPerVertexInputComponents) \
  M(maxTessellationControlPerVertexOutputComponents) M(maxTessellationControlPerPatchOutputComponents) \
  M(maxTessellationControlTotalOutputComponents) M(maxTessellationEvaluationInputComponents) \
  M(maxTessellationEvaluationOutputComponents) M(maxGeometryShaderInvocations) M(maxGeometryInputComponents) \
  M(maxGeometryOutputComponents) M(maxGeometryOutputVertices) M(maxGeometryTotalOutputComponents) \
  M(maxFragmentInputComponents) M(maxFragmentOutputAttachments) M(maxFragmentDualSrcAttachments) \
  M(maxFragmentCombinedOutputResources) M(maxComputeSharedMemorySize) M(maxComputeWorkGroupCount) \
  M(maxComputeWorkGroupInvocations) M(maxComputeWorkGroupSize) M(subPixelPrecisionBits) \
  M(subTexelPrecisionBits) M(mipmapPrecisionBits) M(maxDrawIndexedIndexValue) M(maxDrawIndirectCount) \
  M(maxSamplerLodBias) M(maxSamplerAnisotropy) M(maxViewports) M(maxViewportDimensions) \
  M(viewportBoundsRange) M(viewportSubPixelBits) M(minMemoryMapAlignment) M(minTexelBufferOffsetAlignment) \
  M(minUniformBufferOffsetAlignment) M(minStorageBufferOffsetAlignment) M(minTexelOffset) M(maxTexelOffset) \
  M(minTexelGatherOffset) M(maxTexelGatherOffset) M(minInterpolationOffset) M(maxInterpolationOffset) \
  M(subPixelInterpolationOffsetBits) M(maxFramebufferWidth) M(maxFramebufferHeight) M(maxFramebufferLayers) \
  M(framebufferColorSampleCounts) M(framebufferDepthSampleCounts) M(framebufferStencilSampleCounts) \
  M(framebufferNoAttachmentsSampleCounts) M(maxColorAttachments) M(sampledImageColorSampleCounts) \
  M(sampledImageIntegerSampleCounts) M(sampledImageDepthSampleCounts) M(sampledImageStencilSampleCounts) \
  M(storageImageSampleCounts) M(maxSampleMaskWords) M(timestampComputeAndGraphics) M(timestampPeriod) \
  M(maxClipDistances) M(maxCullDistances) M(maxCombinedClipAndCullDistances) M(discreteQueuePriorities) \
  M(pointSizeRange) M(lineWidthRange) M(pointSizeGranularity) M(lineWidthGranularity) M(strictLines) \
  M(standardSampleLocations) M(optimalBufferCopyOffsetAlignment) M(optimalBufferCopyRowPitchAlignment) \
  M(nonCoherentAtomSize) E() S(VkPhysicalDeviceSparseProperties) M(residencyStandard2DBlockShape) \
  M(residencyStandard2DMultisampleBlockShape) M(residencyStandard3DBlockShape) M(residencyAlignedMipSize) \
  M(residencyNonResidentStrict) E() S(VkPhysicalDeviceProperties) M(apiVersion) M(driverVersion) M(vendorID) \
  M(deviceID) M(deviceType) M(deviceName) M(pipelineCacheUUID) M(limits) M(sparseProperties) E() \
  S(VkPhysicalDeviceProperties2) M(sType) M(pNext) M(properties) E() S(VkPhysicalDeviceSubgroupProperties) \
  M(sType) M(pNext) M(subgroupSize) M(supportedStages) M(supportedOperations) M(quadOperationsInAllStages) \
  E() S(VkPhysicalDeviceFloatControlsProperties) M(sType) M(pNext) M(denormBehaviorIndependence) \
  M(roundingModeIndependence) M(shaderSignedZeroInfNanPreserveFloat16) \
  M(shaderSignedZeroInfNanPreserveFloat32) M(shaderSignedZeroInfNanPreserveFloat64) \
  M(shaderDenormPreserveFloat16) M(shaderDenormPreserveFloat32) M(shaderDenormPreserveFloat64) \
  M(shaderDenormFlushToZeroFloat16) M(shaderDenormFlushToZeroFloat32) M(shaderDenormFlushToZeroFloat64) \
  M(shaderRoundingModeRTEFloat16) M(shaderRoundingModeRTEFloat32) M(shaderRoundingModeRTEFloat64) \
  M(shaderRoundingModeRTZFloat16) M(shaderRoundingModeRTZFloat32) M(shaderRoundingModeRTZFloat64) E() \
  S(VkConformanceVersion) M(major) M(minor) M(subminor) M(patch) E() S(VkPhysicalDeviceDriverProperties) \
  M(sType) M(pNext) M(driverID) M(driverName) M(driverInfo) M(conformanceVersion) E() \
  S(VkPhysicalDeviceMaintenance3Properties) M(sType) M(pNext) M(maxPerSetDescriptors) \
  M(maxMemoryAllocationSize) E() S(VkPhysicalDeviceMaintenance4Properties) M(sType) M(pNext) \
  M(maxBufferSize) E() S(VkPhysicalDeviceSubgroupSizeControlProperties) M(sType) M(pNext) M(minSubgroupSize) \
  M(maxSubgroupSize) M(maxComputeWorkgroupSubgroups) M(requiredSubgroupSizeStages) E() \
  S(VkPhysicalDeviceShaderSMBuiltinsPropertiesNV) M(sType) M(pNext) M(shaderSMCount) M(shaderWarpsPerSM) E() \
  S(VkPhysicalDeviceShaderCoreProperties2AMD) M(sType) M(pNext) M(shaderCoreFeatures) \
  M(activeComputeUnitCount) E() S(VkExtent3D) M(width) M(height) M(depth) E() S(VkQueueFamilyProperties) \
  M(queueFlags) M(queueCount) M(timestampValidBits) M(minImageTransferGranularity) E() \
  S(VkCooperativeMatrixPropertiesKHR) M(sType) M(pNext) M(MSize) M(NSize) M(KSize) M(AType) M(BType) \
  M(CType) M(ResultType) M(saturatingAccumulation) M(scope) E() S(VkMemoryType) M(propertyFlags) \
  M(heapIndex) E() S(VkMemoryHeap) M(size) M(flags) E() S(VkPhysicalDeviceMemoryProperties) \
  M(memoryTypeCount) M(memoryTypes) M(memoryHeapCount) M(memoryHeaps) E() \
  S(VkPhysicalDeviceVulkan11Features) M(sType) M(pNext) M(storageBuffer16BitAccess) \
  M(uniformAndStorageBuffer16BitAccess) M(storagePushConstant16) M(storageInputOutput16) M(multiview) \
  M(multiviewGeometryShader) M(multiviewTessellationShader) M(variablePointersStorageBuffer) \
  M(variablePointers) M(protectedMemory) M(samplerYcbcrConversion) M(shaderDrawParameters) E() \
  S(VkPhysicalDeviceVulkan12Features) M(sType) M(pNext) M(samplerMirrorClampToEdge) M(drawIndirectCount) \
  M(storageBuffer8BitAccess) M(uniformAndStorageBuffer8BitAccess) M(storagePushConstant8) \
  M(shaderBufferInt64Atomics) M(shaderSharedInt64Atomics) M(shaderFloat16) M(shaderInt8) \
  M(descriptorIndexing) M(shaderInputAttachmentArrayDynamicIndexing) \
  M(shaderUniformTexelBufferArrayDynamicIndexing) M(shaderStorageTexelBufferArrayDynamicIndexing) \
  M(shaderUniformBufferArrayNonUniformIndexing) M(shaderSampledImageArrayNonUniformIndexing) \
  M(shaderStorageBufferArrayNonUniformIndexing) M(shaderStorageImageArrayNonUniformIndexing) \
  M(shaderInputAttachmentArrayNonUniformIndexing) M(shaderUniformTexelBufferArrayNonUniformIndexing) \
  M(shaderStorageTexelBufferArrayNonUniformIndexing) M(descriptorBindingUniformBufferUpdateAfterBind) \
  M(descriptorBindingSampledImageUpdateAfterBind) M(descriptorBindingStorageImageUpdateAfterBind) \
  M(descriptorBindingStorageBufferUpdateAfterBind) M(descriptorBindingUniformTexelBufferUpdateAfterBind) \
  M(descriptorBindingStorageTexelBufferUpdateAfterBind) M(descriptorBindingUpdateUnusedWhilePending) \
  M(descriptorBindingPartiallyBound) M(descriptorBindingVariableDescriptorCount) M(runtimeDescriptorArray) \
  M(samplerFilterMinmax) M(scalarBlockLayout) M(imagelessFramebuffer) M(uniformBufferStandardLayout) \
  M(shaderSubgroupExtendedTypes) M(separateDepthStencilLayouts) M(hostQueryReset) M(timelineSemaphore) \
  M(bufferDeviceAddress) M(bufferDeviceAddressCaptureReplay) M(bufferDeviceAddressMultiDevice) \
  M(vulkanMemoryModel) M(vulkanMemoryModelDeviceScope) M(vulkanMemoryModelAvailabilityVisibilityChains) \
  M(shaderOutputViewportIndex) M(shaderOutputLayer) M(subgroupBroadcastDynamicId) E() \
  S(VkPhysicalDeviceVulkan13Features) M(sType) M(pNext) M(robustImageAccess) M(inlineUniformBlock) \
  M(descriptorBindingInlineUniformBlockUpdateAfterBind) M(pipelineCreationCacheControl) M(privateData) \
  M(shaderDemoteToHelperInvocation) M(shaderTerminateInvocation) M(subgroupSizeControl) \
  M(computeFullSubgroups) M(synchronization2) M(textureCompressionASTC_HDR) \
  M(shaderZeroInitializeWorkgroupMemory) M(dynamicRendering) M(shaderIntegerDotProduct) M(maintenance4) E() \
  S(VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR) M(sType) M(pNext) \
  M(workgroupMemoryExplicitLayout) M(workgroupMemoryExplicitLayoutScalarBlockLayout) \
  M(workgroupMemoryExplicitLayout8BitAccess) M(workgroupMemoryExplicitLayout16BitAccess) E() \
  S(VkPhysicalDeviceBufferDeviceAddressFeatures) M(sType) M(pNext) M(bufferDeviceAddress) \
  M(bufferDeviceAddressCaptureReplay) M(bufferDeviceAddressMultiDevice) E() \
  S(VkPhysicalDeviceTimelineSemaphoreFeatures) M(sType) M(pNext) M(timelineSemaphore) E() \
  S(VkPhysicalDeviceShaderFloat16Int8Features) M(sType) M(pNext) M(shaderFloat16) M(shaderInt8) E() \
  S(VkPhysicalDevice8BitStorageFeatures) M(sType) M(pNext) M(storageBuffer8BitAccess) \
  M(uniformAndStorageBuffer8BitAccess) M(storagePushConstant8) E() S(VkPhysicalDevice16BitStorageFeatures) \
  M(sType) M(pNext) M(storageBuffer16BitAccess) M(uniformAndStorageBuffer16BitAccess) \
  M(storagePushConstant16) M(storageInputOutput16) E() S(VkPhysicalDeviceSubgroupSizeControlFeatures) \
  M(sType) M(pNext) M(subgroupSizeControl) M(computeFullSubgroups) E() \
  S(VkPhysicalDeviceVulkanMemoryModelFeatures) M(sType) M(pNext) M(vulkanMemoryModel) \
  M(vulkanMemoryModelDeviceScope) M(vulkanMemoryModelAvailabilityVisibilityChains) E() \
  S(VkPhysicalDeviceCooperativeMatrixFeaturesKHR) M(sType) M(pNext) M(cooperativeMatrix) \
  M(cooperativeMatrixRobustBufferAccess) E() S(VkPhysicalDeviceShaderBfloat16FeaturesKHR) M(sType) M(pNext) \
  M(shaderBFloat16Type) M(shaderBFloat16DotProduct) M(shaderBFloat16CooperativeMatrix) E() \
  S(VkBaseOutStructure) M(sType) M(pNext) E() S(VkExtensionProperties) M(extensionName) M(specVersion) E() \
  S(VkQueryPoolCreateInfo) M(sType) M(pNext) M(flags) M(queryType) M(queryCount) M(pipelineStatistics) E() \
  S(VkBufferDeviceAddressInfo) M(sType) M(pNext) M(buffer) E() S(VkBufferCreateInfo) M(sType) M(pNext) \
  M(flags) M(size) M(usage) M(sharingMode) M(queueFamilyIndexCount) M(pQueueFamilyIndices) E() \
  S(VkMemoryRequirements) M(size) M(alignment) M(memoryTypeBits) E() S(VkMemoryAllocateFlagsInfo) M(sType) \
  M(pNext) M(flags) M(deviceMask) E() S(VkMemoryAllocateInfo) M(sType) M(pNext) M(allocationSize) \
  M(memoryTypeIndex) E() S(VkShaderModuleCreateInfo) M(sType) M(pNext) M(flags) M(codeSize) M(pCode) E() \
  S(VkPipelineCacheCreateInfo) M(sType) M(pNext) M(flags) M(initialDataSize) M(pInitialData) E() \
  S(VkPipelineShaderStageRequiredSubgroupSizeCreateInfo) M(sType) M(pNext) M(requiredSubgroupSize) E() \
  S(VkSpecializationMapEntry) M(constantID) M(offset) M(size) E() S(VkSpecializationInfo) M(mapEntryCount) \
  M(pMapEntries) M(dataSize) M(pData) E() S(VkPipelineShaderStageCreateInfo) M(sType) M(pNext) M(flags) \
  M(stage) M(module) M(pName) M(pSpecializationInfo) E() S(VkComputePipelineCreateInfo) M(sType) M(pNext) \
  M(flags) M(stage) M(layout) M(basePipelineHandle) M(basePipelineIndex) E() S(VkPushConstantRange) \
  M(stageFlags) M(offset) M(size) E() S(VkPipelineLayoutCreateInfo) M(sType) M(pNext) M(flags) \
  M(setLayoutCount) M(pSetLayouts) M(pushConstantRangeCount) M(pPushConstantRanges) E() \
  S(VkSemaphoreTypeCreateInfo) M(sType) M(pNext) M(semaphoreType) M(initialValue) E() \
  S(VkSemaphoreCreateInfo) M(sType) M(pNext) M(flags) E() S(VkCommandPoolCreateInfo) M(sType) M(pNext) \
  M(flags) M(queueFamilyIndex) E() S(VkCommandBufferAllocateInfo) M(sType) M(pNext) M(commandPool) M(level) \
  M(commandBufferCount) E() S(VkCommandBufferInheritanceInfo) M(sType) M(pNext) M(renderPass) M(subpass) \
  M(framebuffer) M(occlusionQueryEnable) M(queryFlags) M(pipelineStatistics) E() S(VkCommandBufferBeginInfo) \
  M(sType) M(pNext) M(flags) M(pInheritanceInfo) E() S(VkTimelineSemaphoreSubmitInfo) M(sType) M(pNext) \
  M(waitSemaphoreValueCount) M(pWaitSemaphoreValues) M(signalSemaphoreValueCount) M(pSignalSemaphoreValues) \
  E() S(VkSemaphoreWaitInfo) M(sType) M(pNext) M(flags) M(semaphoreCount) M(pSemaphores) M(pValues) E() \
  S(VkBufferCopy) M(srcOffset) M(dstOffset) M(size) E()
// clang-format on
