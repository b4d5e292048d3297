# The families of operations that a build may leave out. A family's sources are those in src/ops, src/kernels and
# src/io whose names start with its own. Elementwise operations, casts, creation, shapes, indexing, reductions and
# matrix products are always there.

set(raddle_families activation attention audio backends convolution distributed einsum fft fused gather linalg mask moe
                    normalization pooling positional quant random recurrent scan softmax sort)

set(raddle_attention_needs sort)
set(raddle_audio_needs fft)
set(raddle_fused_needs activation attention normalization positional)
set(raddle_gather_needs sort)
set(raddle_moe_needs activation softmax sort)
set(raddle_recurrent_needs activation)
set(raddle_sort_needs scan)

# Further prefixes of a family's sources.
set(raddle_attention_also key_value_cache)
set(raddle_convolution_also spatial)
set(raddle_gather_also embedding)
set(raddle_pooling_also spatial)
set(raddle_quant_also gguf)

# Sets RESULT to the families that RADDLE_FAMILIES neither names nor needs.
function(raddle_left_out_families result)
  set(left_out ${raddle_families})
  set(wanted ${RADDLE_FAMILIES})
  while(wanted)
    list(POP_FRONT wanted family)
    if(family STREQUAL "all")
      set(left_out "")
    elseif(NOT family IN_LIST raddle_families)
      list(JOIN raddle_families ", " names)
      message(FATAL_ERROR "RADDLE_FAMILIES: there is no family '${family}'. Choose from all, ${names}.")
    endif()
    list(REMOVE_ITEM left_out ${family})
    list(APPEND wanted ${raddle_${family}_needs})
  endwhile()
  set(${result} "${left_out}" PARENT_SCOPE)
endfunction()

# Removes those families' files from the list called VARIABLE, whose paths start in src.
function(raddle_drop_left_out_families variable)
  raddle_left_out_families(left_out)
  set(prefixes "")
  foreach(family IN LISTS left_out)
    list(APPEND prefixes ${family} ${raddle_${family}_also})
  endforeach()
  foreach(family IN LISTS raddle_families)
    if(NOT family IN_LIST left_out)
      list(REMOVE_ITEM prefixes ${family} ${raddle_${family}_also})
    endif()
  endforeach()
  foreach(prefix IN LISTS prefixes)
    list(FILTER ${variable} EXCLUDE REGEX "^(ops|io)/${prefix}[_.]|^(kernels|interop)/${prefix}/")
  endforeach()
  set(${variable} "${${variable}}" PARENT_SCOPE)
endfunction()
