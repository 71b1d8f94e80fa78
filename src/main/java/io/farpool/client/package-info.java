/** The Java client. Start at {@link io.farpool.client.FarPool}. */
@NullMarked
package io.farpool.client;

import org.jspecify.annotations.NullMarked;
