wrapped = []
foreach name : [
  'g_async_queue_pop',
  'g_async_queue_push',
  'g_async_queue_push_front',
  'g_async_queue_timeout_pop',
  'g_async_queue_try_pop',
  'g_async_queue_unref',
  'g_atomic_rc_box_release_full',
  'g_bytes_unref',
  'g_cond_wait',
  'g_cond_wait_until',
  'g_mutex_lock',
  'g_mutex_unlock',
  'g_quark_from_static_string',
]
  wrapped += '-Wl,--wrap=' + name
endforeach

glib_order = static_library('glib-order', 'glib_order.c', dependencies: libraries,
  build_by_default: false)
if get_option('b_sanitize') == 'thread'
  libraries += declare_dependency(link_with: glib_order, link_args: wrapped)
endif
