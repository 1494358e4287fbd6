# No C is under test here, so sanitizers add nothing.
if(HYWAIT_SANITIZE)
  return()
endif()

set(check ${CMAKE_CURRENT_SOURCE_DIR}/check)
foreach(name sleeper watcher mailbox)
  set(model ${CMAKE_CURRENT_SOURCE_DIR}/${name}.pml)
  hywait_add_test(model_${name} ${check} ${model})

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${model})
  file(READ ${model} text)
  string(REGEX MATCHALL "PLANT_[A-Z_]+" plants "${text}")
  list(REMOVE_DUPLICATES plants)
  foreach(plant ${plants})
    string(TOLOWER ${plant} fault)
    hywait_add_test(model_${name}_${fault} ${check} ${model} ${plant})
  endforeach()
endforeach()
