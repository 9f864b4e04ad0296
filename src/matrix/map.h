#pragma once

#include "anymat/matrix.h"

namespace anymat {

/// Matrix::assign() within one device: converts any type to any other.
void convert_into(const Matrix& out, const Operand& source);

}  // namespace anymat
