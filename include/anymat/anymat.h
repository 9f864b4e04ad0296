#pragma once

#include "anymat/device.h"
#include "anymat/eeg.h"
#include "anymat/diagnosis.h"
#include "anymat/error.h"
#include "anymat/ica.h"
#include "anymat/io.h"
#include "anymat/linalg.h"
#include "anymat/matrix.h"
#include "anymat/ops.h"
#include "anymat/progress.h"
#include "anymat/random.h"
