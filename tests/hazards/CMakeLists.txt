hywait_add_suite(hazards
  SOURCES ../library/fixture.c limits.c pressure.c process.c waking.c watchdog.c
  LIBRARIES test_support hywait_static m)
