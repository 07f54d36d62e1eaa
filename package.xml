<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>ingp_ros</name>
  <version>0.3.0</version>
  <description>Learns a robot's dynamics on board while they change</description>
  <maintainer email="maintainers@example.org">The ingp_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>rclpy</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>python3-numba</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <!-- For ingp replay. It also needs mcap and pyulog, which have no rosdep key: see the README. -->
  <exec_depend>python3-pandas</exec_depend>
  <exec_depend>python3-rich</exec_depend>
  <exec_depend>python3-rosbags-pip</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>python3-venv</exec_depend>
  <exec_depend>ros2run</exec_depend>

  <test_depend>python3-pytest</test_depend>
  <test_depend>python3-hypothesis</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
