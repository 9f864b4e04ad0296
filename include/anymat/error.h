#pragma once

#include <stdexcept>

#include "anymat/export.h"

namespace anymat {

/// Every failure of the engine. The message says what went wrong, where, and the cure.
class ANYMAT_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The call itself is wrong: a shape, a type or an option's value.
class ANYMAT_API InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// An index names no element.
class ANYMAT_API OutOfRange : public InvalidArgument {
 public:
  using InvalidArgument::InvalidArgument;
};

/// The values are at fault, not the call: NaN, or too few of them.
class ANYMAT_API BadData : public InvalidArgument {
 public:
  using InvalidArgument::InvalidArgument;
};

/// An element type does not suit the call.
class ANYMAT_API WrongType : public InvalidArgument {
 public:
  using InvalidArgument::InvalidArgument;
};

/// A device had too little memory. The device stays usable.
class ANYMAT_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// The work stopped because Progress::cancel() was called.
class ANYMAT_API Cancelled : public Error {
 public:
  Cancelled() : Error("interrupted") {}
};

}  // namespace anymat
