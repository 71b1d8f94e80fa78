<!-- For tests and benchmarks on RDMA, which run without Spring. DiSNI logs every call at INFO. -->
<configuration>
  <appender name="stderr" class="ch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder>
      <pattern>%d{HH:mm:ss.SSS} %level %logger{0}: %msg%n</pattern>
    </encoder>
  </appender>
  <logger name="com.ibm.disni" level="WARN"/>
  <logger name="org.apache.ratis" level="ERROR"/>
  <root level="INFO">
    <appender-ref ref="stderr"/>
  </root>
</configuration>
