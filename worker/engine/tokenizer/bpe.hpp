#pragma once

#include "worker/engine/tokenizer/tokenizer.hpp"
