// `method_names`, for the command's help.
#pragma once

#include "solve/methods/traits.hpp"
