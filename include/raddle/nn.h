#pragma once

// Every family in `raddle::nn`.

#include "raddle/activation.h"
#include "raddle/attention.h"
#include "raddle/convolution.h"
#include "raddle/embedding.h"
#include "raddle/fused.h"
#include "raddle/matmul.h"
#include "raddle/normalization.h"
#include "raddle/pooling.h"
#include "raddle/positional.h"
#include "raddle/softmax.h"
